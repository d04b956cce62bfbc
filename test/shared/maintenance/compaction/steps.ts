import { loadTable } from '../../../../shared/iceberg/table.ts'
import { commitCompaction } from '../../../../shared/maintenance/compaction/commit.ts'
import { planTable } from '../../../../shared/maintenance/compaction/plan.ts'
import { rewriteGroup } from '../../../../shared/maintenance/compaction/rewrite.ts'
import { compactTable } from '../../../../shared/maintenance/compaction/run.ts'

/** Flags by their names, as overrides. */
function requestOf(table, { flags = {}, ...request }) {
  const overrides = Object.entries(flags).map(([flag, value]) => [`firn.compaction.${flag}`, String(value)])
  return { table: table.name, overrides: Object.fromEntries(overrides), ...request }
}

export function compact(table, { ports = table.ports, ...request } = {}) {
  return compactTable(ports, requestOf(table, request))
}

export async function plan(table, request = {}) {
  const { ports } = table
  const asked = requestOf(table, request)
  return (await planTable(ports, await loadTable(ports.catalog, asked.table), asked)).plan
}

/** Plans and rewrites, passing everything through JSON as the stack does. The caller chooses when to commit. */
export async function prepare(table, request) {
  const stored = (value) => JSON.parse(JSON.stringify(value))
  const { planContext: job, groups } = stored(await plan(table, request))
  const results = []
  const ports = { ...table.ports, discard: (files) => table.ports.store.delete(files) }
  for (const group of groups) results.push(stored(await rewriteGroup(ports, job, group)))
  const outputs = results.flatMap((result) => result.outputs.map(({ path }) => path))
  return { job, results, outputs, commit: (ports = table.ports) => commitCompaction(ports, job, results) }
}
