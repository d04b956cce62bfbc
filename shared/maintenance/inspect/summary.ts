import pMap from 'p-map'
import { messageOf } from '../../base/errors.ts'
import type { Inspection } from './inspect.ts'

export interface InspectionSummary {
  /** Most files to rewrite first. */
  tables: Inspection[]
  failures: { table: string; message: string }[]
}

const TABLES_AT_ONCE = 4

/** Inspects many tables. One table's failure stops no other. */
export async function inspectTables(
  names: string[],
  inspect: (table: string) => Promise<Inspection>,
): Promise<InspectionSummary> {
  const failures: InspectionSummary['failures'] = []
  const attempt = (table: string) =>
    inspect(table).catch((error) => {
      failures.push({ table, message: messageOf(error) })
      return []
    })
  const tables = (await pMap(names, attempt, { concurrency: TABLES_AT_ONCE })).flat()
  tables.sort((a, b) => b.compaction.files - a.compaction.files || b.due.length - a.due.length)
  return { tables, failures: failures.sort((a, b) => a.table.localeCompare(b.table)) }
}
