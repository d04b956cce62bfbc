import type { Command } from 'commander'
import { deleteScopeFrom, openConnection } from '../../library/open.ts'
import { JOBS } from '../../shared/maintenance/jobs.ts'
import { type MaintenanceReport, maintainTable } from '../../shared/maintenance/maintain.ts'
import { maintainPaimonTable } from '../../shared/maintenance/paimon/automatic.ts'
import { withConnectionFlags } from '../connection.ts'
import { type DeletingFlags, withDeletingFlags } from '../delete-scope.ts'
import { describeMaintenance, problemsOf, summarize } from '../output/maintenance.ts'
import { EXIT_FAILURE, printable, printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { addMaintenanceFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'
import { listTables } from '../table-list.ts'

const RECIPE = `
Example: merge to 128 MB, expire after five minutes and keep five earlier metadata files.
  firn maintain 'db.*' --catalog dynamodb --target-file-size-bytes 128MB --older-than 5m --keep-metadata-files 5`

export function addMaintain(program: Command): void {
  const command = program
    .command('maintain')
    .description(`run every job that the policy enables: ${JOBS.map(({ name }) => name).join(', ')}`)
    .argument(
      '<tables...>',
      'folders of tables or of warehouses; with --catalog, db.table or db.*; commas separate too',
    )
    .addHelpText('after', RECIPE)
  withDeletingFlags(command)
  const typed = addMaintenanceFlags(command)

  withConnectionFlags(command).action(async (args: string[], flags: DeletingFlags) => {
    const overrides = typed()
    const ports = stoppable(await openConnection(flags), flags)
    const { tables, paimon, failures, catalogs } = await listTables(ports, args, {
      pathBased: flags.catalog === undefined,
    })
    const request = { overrides, dryRun: flags.dryRun, deleteScope: deleteScopeFrom(flags, catalogs) }

    const reports: MaintenanceReport[] = []
    const add = (report: MaintenanceReport) => {
      reports.push(report)
      for (const line of problemsOf(report)) console.error(printable(`firn: ${line}`))
      if (!flags.json) printResult(report, false, describeMaintenance)
    }
    for (const { name, message } of failures)
      add({ table: name, outcome: 'failed', errors: [{ message }], skipped: [] })
    for (const table of tables) {
      ports.signal?.throwIfAborted()
      const progress = new Progress(table)
      const report = await maintainTable(ports, {
        ...request,
        table,
        onJob: (job) => progress.update(`${table}: ${job}`),
      })
      progress.stop()
      add(report)
    }
    for (const table of paimon) {
      ports.signal?.throwIfAborted()
      add(await maintainPaimonTable(table, ports.clock, flags))
    }
    const failed = reports.filter(({ outcome }) => outcome === 'failed').length
    printResult({ tables: reports, failed }, flags.json, summarize)
    if (failed > 0) process.exitCode = EXIT_FAILURE
  })
}
