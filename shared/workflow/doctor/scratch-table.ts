// Writes the scratch table, and reads its rows back with hyparquet, which shares no code with firn's own engine.
import { parquetReadObjects } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import type { Namespaces } from '../../base/account.ts'
import { joinLocation } from '../../base/location.ts'
import type { ListableRecords } from '../../base/record-store.ts'
import { headOf, MAIN_BRANCH } from '../../iceberg/metadata/table-metadata.ts'
import { scanSnapshot } from '../../iceberg/scan.ts'
import { loadTable } from '../../iceberg/table.ts'
import type { QueuePorts } from '../ports.ts'
import type { Scope } from '../scope.ts'
import { withoutSmallRuns } from '../state/mitigations.ts'
import { updateTableState } from '../state/table-state.ts'
import { failed, ok, type Verdict } from './check.ts'
import { appendSampleBatch, createSampleTable, sampleRows } from './sample-writer.ts'
import { SCRATCH_NAMESPACE } from './scratch-name.ts'

export interface ScratchPorts extends QueuePorts {
  records: ListableRecords
  namespaces?: Namespaces
  /** Ends the writing and the waits. Unlike `signal`, it never cuts a commit or the removal short. */
  stop?: AbortSignal
}

export interface Scratch {
  /** Its name in the catalog. */
  table: string
  location: string
}

const BATCHES = [0, 1, 2]
const ROWS_PER_FILE = 100
const ROWS = BATCHES.flatMap((batch) => sampleRows(batch, ROWS_PER_FILE))

/** A table's properties beat the stack's settings and rules, so these leave none that could hold its compaction back. */
const PROPERTIES = {
  'firn.enabled': 'true',
  'firn.window': 'always',
  'firn.compaction.enabled': 'true',
  'firn.compaction.min-input-files': String(BATCHES.length),
  'firn.compaction.max-wait': '0s',
  'firn.compaction.strategy': 'binpack',
  'firn.compaction.target-file-size-bytes': '16MB',
  'firn.compaction.min-file-size-bytes': '12MB',
  'firn.compaction.max-file-size-bytes': '24MB',
  'firn.compaction.max-file-group-size-bytes': '64MB',
  'firn.compaction.max-file-group-input-files': '100',
  'firn.compaction.max-files-to-rewrite': '100',
  'firn.expiry.enabled': 'false',
  'firn.orphans.enabled': 'false',
  'firn.manifests.enabled': 'false',
  'tag.automatic-creation': 'none',
}

export function scratchIn({ pathBased }: Scope, warehouse: string, id: string): Scratch {
  const location = joinLocation(warehouse, SCRATCH_NAMESPACE, id)
  return { table: pathBased ? location : `${SCRATCH_NAMESPACE}.${id}`, location }
}

/** Returns the metadata file of the last commit, with which work falls due. `asExecution` rules out a small run. */
export async function writeScratch(ports: ScratchPorts, { table, location }: Scratch, asExecution: boolean) {
  await createSampleTable(ports, table, location, PROPERTIES)
  if (asExecution) await updateTableState(ports, table, (state) => withoutSmallRuns(state, ports.clock.now()))
  for (const batch of BATCHES) {
    ports.stop?.throwIfAborted()
    await appendSampleBatch(ports, table, batch, ROWS_PER_FILE)
  }
  return ports.catalog.currentLocation(table)
}

export async function readScratch({ catalog, store }: ScratchPorts, { table }: Scratch): Promise<object[][]> {
  const { metadata } = await loadTable(catalog, table)
  const { partitions } = await scanSnapshot(store, metadata, headOf(metadata, MAIN_BRANCH), ({ file }) => file.path)
  const rowsOf = async (path: string) =>
    parquetReadObjects({ file: new Uint8Array(await store.read(path)).buffer, compressors })
  return Promise.all(partitions.flatMap(({ files }) => files).map(rowsOf))
}

export const REPORT_BUG = 'Run `firn pause`, and report this output as a bug of firn.'

/** Compares the rows of each live file with what was written, by value and in any order. */
export function judgeRows(files: object[][], how: string): Verdict {
  const spell = (row: object) => JSON.stringify(row, (_, value) => (typeof value === 'bigint' ? `${value}n` : value))
  const [found, written] = [files, ROWS].map((each) => each.flat().map(spell).sort())
  const first = written.findIndex((row, i) => row !== found[i])
  if (found.length !== written.length)
    return failed(`after ${how} it has ${found.length} rows, and had ${written.length}`, REPORT_BUG)
  if (first >= 0) return failed(`after ${how} it has the row ${found[first]} in place of ${written[first]}`, REPORT_BUG)
  if (files.length >= ROWS.length) return failed(`${how} committed, but left ${files.length} files`, REPORT_BUG)
  return ok(`${how} merged ${ROWS.length} files into ${files.length}, and all ${found.length} rows are the same`)
}
