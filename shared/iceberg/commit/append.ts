import { FirnError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { ManifestReader } from '../manifest/reader.ts'
import type { ContentFile } from '../manifest/types.ts'
import { headOf, MAIN_BRANCH } from '../metadata/table-metadata.ts'
import { commitChange } from './commit-loop.ts'
import { newSnapshotId, SnapshotWriter } from './snapshot-writer.ts'

/** Commits new files as a streaming writer does, with no validation. */
export async function appendFiles(
  ports: Ports,
  table: string,
  files: ContentFile[],
  options: {
    branch?: string
    operation?: 'append' | 'overwrite' | 'delete' | 'replace'
    summary?: Record<string, string>
  } = {},
): Promise<bigint> {
  const { branch = MAIN_BRANCH, operation = 'append', summary } = options
  const id = newSnapshotId(ports.random)
  const writer = new SnapshotWriter(ports, id, branch)
  const result = await commitChange(
    ports,
    { name: table, uuid: undefined },
    {
      isIn: ({ metadata }) => metadata.snapshots.has(id),
      onLost: () => writer.markLost(),
      async stage({ metadata }, timestampMs) {
        const keptManifests = await new ManifestReader(ports.store, metadata).manifests(headOf(metadata, branch))
        const added = files.map((file) => ({ file }))
        const changes = { operation, summary, added, keptManifests, removed: [], replacedManifests: [], carried: [] }
        return writer.stage(metadata, changes, timestampMs)
      },
    },
  )
  if ('reason' in result) throw new FirnError(`${table}: an append ended as ${result.kind}: ${result.reason}`)
  await ports.store.delete(writer.unusedFiles())
  return id
}
