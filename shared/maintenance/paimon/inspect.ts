import type { Clock } from '../../base/clock.ts'
import { FirnError } from '../../base/errors.ts'
import { formatInstant } from '../../base/instant.ts'
import { Manifests } from '../../paimon/manifests.ts'
import type { PaimonTable } from '../../paimon/table.ts'
import { findDueTags } from './automatic.ts'
import { readHistory } from './find-snapshot.ts'
import { type PaimonTagInfo, tagInfo } from './tags.ts'

export interface PaimonInspection {
  table: string
  format: 'paimon'
  schemaId: number
  primaryKeys: string[]
  partitionKeys: string[]
  snapshots: number
  earliestSnapshotId?: string
  /** Absent before the first commit. Its files are absent where the manifests cannot be read. */
  latest?: { snapshotId: string; committedAt: string; rows?: number; dataFiles?: number; dataBytes?: number }
  tags: PaimonTagInfo[]
  branches: string[]
  /** The table's `tag.*` options. */
  tagOptions: Record<string, string>
  /** The automatic tags that are due. */
  dueTags: string[]
  /** What makes `--check` exit with 3. */
  attention: string[]
  warnings: string[]
}

export async function inspectPaimonTable(table: PaimonTable, clock: Clock): Promise<PaimonInspection> {
  const warnings: string[] = []
  const warn = (error: unknown): undefined => {
    if (!(error instanceof FirnError)) throw error
    warnings.push(error.message)
  }
  const schema = await table.schema()
  const { ids, tags } = await readHistory(table)
  const [latest] = await table.readAll('snapshot', ids.slice(-1))
  const data = latest && (await new Manifests(table).contents(latest).catch(warn))?.data
  const due = (await findDueTags(table, schema, clock.now()).catch(warn))?.due ?? []
  return {
    table: table.location,
    format: 'paimon',
    schemaId: schema.id,
    primaryKeys: schema.primaryKeys,
    partitionKeys: schema.partitionKeys,
    snapshots: ids.length,
    earliestSnapshotId: ids[0]?.toString(),
    latest: latest && {
      snapshotId: String(latest.id),
      committedAt: formatInstant(latest.timeMs),
      rows: latest.records,
      dataFiles: data?.length,
      dataBytes: data?.reduce((sum, { size }) => sum + size, 0),
    },
    tags: tags.map(tagInfo),
    branches: [...(await table.branches()).keys()],
    tagOptions: Object.fromEntries([...schema.options].filter(([name]) => name.startsWith('tag.'))),
    dueTags: due.map(({ name }) => name),
    attention: [...due.map(({ name }) => `firn maintain is due, for the tag ${name}`), ...warnings],
    warnings,
  }
}
