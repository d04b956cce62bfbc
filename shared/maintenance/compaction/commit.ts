import type { Ports } from '../../base/ports.ts'
import { commitChange } from '../../iceberg/commit/commit-loop.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { Content, type ContentFile, Status } from '../../iceberg/manifest/types.ts'
import type { Table } from '../../iceberg/table.ts'
import { totalSize } from './bin-pack.ts'
import { checkVersion, definitionOf } from './job.ts'
import { ReplaceFiles, type Replacement } from './replace-files.ts'
import type { CompactionCommit, CompactionJob, GroupResult } from './types.ts'
import { historyIsWhole } from './validate.ts'

const NO_FILES = { added: [], removed: [] }

/** What an earlier attempt committed, which may be other groups than the last one would have. */
async function readLanded(
  { store }: Ports,
  { metadata }: Table,
  job: CompactionJob,
  groups: GroupResult[],
): Promise<Replacement & { paths: Set<string | undefined> }> {
  const id = BigInt(job.snapshotId)
  const snapshot = metadata.snapshots.get(id)
  const reader = new ManifestReader(store, metadata)
  const manifests = await reader.manifests(snapshot)
  const added: ContentFile[] = []
  const removed: ContentFile[] = []
  for (const manifest of manifests.filter(({ addedSnapshotId }) => addedSnapshotId === id)) {
    for (const { status, file } of await reader.entries(manifest)) {
      if (status !== Status.existing) (status === Status.added ? added : removed).push(file)
    }
  }
  const paths = new Set([snapshot?.manifestList, ...[...manifests, ...added, ...removed].map(({ path }) => path)])
  const isAbsent = ({ outputs, replaced }: GroupResult): boolean =>
    [...outputs, ...replaced].some(({ path }) => !paths.has(path))
  const conflicts = new Map(
    groups.filter(isAbsent).map((group) => [group, 'it was not part of the commit that landed']),
  )
  return { added, removed, conflicts, paths }
}

function report(outcome: CompactionCommit['outcome'], files: Omit<Replacement, 'conflicts'>): CompactionCommit {
  const [added, removed] = [files.added, files.removed].map((all) =>
    all.filter(({ content }) => content === Content.data),
  )
  const rows = (some: ContentFile[]): number => some.reduce((sum, { recordCount }) => sum + recordCount, 0)
  return {
    outcome,
    filesRemoved: removed.length,
    filesAdded: added.length,
    bytesRemoved: totalSize(removed),
    bytesAdded: totalSize(added),
    deleteFilesRemoved: files.removed.length - removed.length,
    deleteFilesAdded: files.added.length - added.length,
    rowsPurged: rows(removed) - rows(added),
    dropped: [],
    unusedOutputs: [],
  }
}

/** A `settle` group is offered even with no files, for the delete files that its partition no longer needs. */
export function hasOffer({ replaced, purpose }: GroupResult): boolean {
  return replaced.length > 0 || purpose === 'settle'
}

/**
 * Safe to replay. `runsOnce` is the caller's word that no other call has these results: only then
 * does losing every race prove that the outputs will never be committed.
 */
export async function commitCompaction(
  ports: Ports,
  job: CompactionJob,
  results: GroupResult[],
  { runsOnce = false } = {},
): Promise<CompactionCommit> {
  const planned = definitionOf(job)
  for (const result of results) checkVersion(result, `a result for ${job.table}`)
  const neverOffered = results.flatMap(({ unusedOutputs }) => unusedOutputs)
  const groups = results.filter(hasOffer)
  const { base } = job
  if (!base || groups.length === 0) return { ...report('nothing', NO_FILES), unusedOutputs: neverOffered }

  const change = new ReplaceFiles(ports, { ...job, base }, planned, groups)
  await change.checkOutputs()
  const result = await commitChange(ports, { name: job.table, uuid: planned.uuid }, change)
  if (result.kind === 'unknown') return { ...report('unknown', NO_FILES), reason: result.reason }

  const found = result.kind === 'found' ? await readLanded(ports, result.table, job, groups) : undefined
  const { conflicts, ...files } =
    result.kind === 'lost'
      ? { ...NO_FILES, conflicts: new Map(groups.map((group) => [group, `others won every race: ${result.reason}`])) }
      : (found ?? change.staged)
  const landed = result.kind === 'landed' || result.kind === 'found'
  const isCertain = runsOnce || (result.kind !== 'lost' && historyIsWhole(result.table.metadata, base))
  const lostOutputs = isCertain ? [...conflicts.keys()].flatMap(({ outputs }) => outputs.map(({ path }) => path)) : []
  const unused = new Set([...neverOffered, ...lostOutputs, ...change.writer.unusedFiles()])
  const dropped = [...conflicts].map(([group, reason]) => ({ subject: group.partition || job.table, reason }))
  return {
    ...report(landed ? 'committed' : dropped.length > 0 ? 'conflict' : 'nothing', files),
    reason: landed ? undefined : dropped[0]?.reason,
    dropped,
    unusedOutputs: [...unused].filter((path) => !found?.paths.has(path)),
  }
}
