import { writeFile } from 'node:fs/promises'
import type { Command } from 'commander'
import { deleteScopeFrom, openConnection } from '../../library/open.ts'
import { inspectionPage } from '../../library/report/page.ts'
import { FileError, messageOf, UsageError } from '../../shared/base/errors.ts'
import { inspectTable } from '../../shared/maintenance/inspect/inspect.ts'
import { type InspectionSummary, inspectTables } from '../../shared/maintenance/inspect/summary.ts'
import type { PaimonInspection } from '../../shared/maintenance/paimon/inspect.ts'
import { compactionOptions } from '../../shared/policy/compaction.ts'
import { expiryOptions } from '../../shared/policy/expiry.ts'
import { type ConnectionFlags, withConnectionFlags } from '../connection.ts'
import { describeInspection, describeSummary } from '../output/inspection.ts'
import { EXIT_FAILURE, printable, printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { inspectAll, inspectOne, openPaimon } from '../paimon/commands.ts'
import { describeInspection as describePaimon } from '../paimon/output.ts'
import { addPolicyFlags } from '../policy-flags.ts'
import { listTables } from '../table-list.ts'

interface Flags extends ConnectionFlags {
  branch?: string
  orphans?: boolean
  html?: string
  json?: boolean
}

async function writePage(file: string, summary: InspectionSummary): Promise<void> {
  await writeFile(file, inspectionPage(summary, Date.now())).catch((cause) => {
    throw new FileError(file, `the page could not be written: ${messageOf(cause)}`, { cause })
  })
  console.error(printable(`Wrote ${file}`))
}

function printSummary(summary: InspectionSummary, paimon: PaimonInspection[], json: boolean | undefined): void {
  const problems = [
    ...[...summary.tables, ...paimon].flatMap(({ table, warnings }) =>
      warnings.map((warning) => `warning: ${table}: ${warning}`),
    ),
    ...summary.failures.map(({ table, message }) => (message.startsWith(table) ? message : `${table}: ${message}`)),
  ]
  for (const problem of problems) console.error(printable(`firn: ${problem}`))
  printResult({ ...summary, paimon: paimon.length > 0 ? paimon : undefined }, json, () => [
    ...(summary.tables.length > 0 || paimon.length === 0 ? describeSummary(summary) : []),
    ...paimon.flatMap(describePaimon),
  ])
  if (summary.failures.length > 0) process.exitCode = EXIT_FAILURE
}

export function addInspect(program: Command): void {
  const command = program
    .command('inspect')
    .description('show whether tables are healthy, what firn would do, and what that would cost')
    .argument('[tables...]', 'folders of tables or of warehouses; with --catalog, db.table, db.* or none for all')
    .option('--branch <name>', 'another branch than main')
    .option('--orphans', "also list each table's folders, to count orphan files as reclaimable")
    .option('--html <file>', 'also write the result as one page with charts')
    .option('--json', 'print the result as JSON')
  const { targetFileSize, minFileSize, maxFileSize, minInputFiles } = compactionOptions
  const { olderThan, retainLast } = expiryOptions
  const options = { targetFileSize, minFileSize, maxFileSize, minInputFiles, olderThan, retainLast }
  const overrides = addPolicyFlags(command, options)

  withConnectionFlags(command).action(async (args: string[], flags: Flags) => {
    const pathBased = flags.catalog === undefined
    if (pathBased && args.length === 0) throw new UsageError('name a table or a warehouse, or give --catalog')
    const ports = await openConnection(flags)
    const named = args.length === 1 ? await openPaimon(ports, flags, args[0]) : undefined
    if (named) return inspectOne(ports, named, flags)
    const progress = new Progress('finding tables')
    const { tables, paimon, failures, catalogs } = await listTables(ports, args.length > 0 ? args : ['*'], {
      pathBased,
    })
    const { branch, orphans } = flags
    const request = { branch, orphans, overrides: overrides(), deleteScope: deleteScopeFrom(flags, catalogs) }
    const inspect = (table: string) => {
      progress.update(`${table}: reading manifests`)
      return inspectTable(ports, { ...request, table })
    }

    // The shape of the JSON follows what was named, so a warehouse of one table is still a warehouse.
    const isOneTable = args.length === 1 && !args[0].includes('*') && tables.every((table) => table === args[0])
    if (isOneTable && paimon.length === 0) {
      const inspection = await inspect(args[0]).finally(() => progress.stop())
      printResult(inspection, flags.json, describeInspection)
      if (flags.html !== undefined) await writePage(flags.html, { tables: [inspection], failures: [] })
      return
    }
    const summary = await inspectTables(tables, inspect).finally(() => progress.stop())
    summary.failures.push(...failures.map(({ name, message }) => ({ table: name, message })))
    printSummary(summary, await inspectAll(ports, paimon, summary.failures), flags.json)
    if (flags.html !== undefined) await writePage(flags.html, summary)
  })
}
