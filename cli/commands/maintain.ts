import type { Command } from 'commander'
import { maintainEach } from '../../library/jobs.ts'
import { openSession } from '../../library/session.ts'
import { JOBS } from '../../shared/maintenance/jobs.ts'
import { withConnectionFlags } from '../connection.ts'
import { type DeletingFlags, withDeletingFlags } from '../delete-scope.ts'
import { type ExcludeFlag, TABLES_HELP, tablesNamed, withExcludeFlag } from '../many-tables.ts'
import { describeMaintenance, problemsOf, summarize } from '../output/maintenance.ts'
import { EXIT_FAILURE, printable, printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { addMaintenanceFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'

const RECIPE = `
Example: merge to 128 MB, expire after five minutes and keep five earlier metadata files.
  firn maintain 'db.*' --catalog dynamodb --target-file-size-bytes 128MB --older-than 5m --keep-metadata-files 5`

export function addMaintain(program: Command): void {
  const command = program
    .command('maintain')
    .description(`run every job that the policy enables: ${JOBS.map(({ name }) => name).join(', ')}`)
    .argument('<tables...>', `${TABLES_HELP} too`)
    .addHelpText('after', RECIPE)
  withDeletingFlags(withExcludeFlag(command))
  const typed = addMaintenanceFlags(command)

  withConnectionFlags(command).action(async (args: string[], flags: DeletingFlags & ExcludeFlag) => {
    const call = { overrides: typed(), dryRun: flags.dryRun, deleteWithin: flags.deleteWithin }
    const session = stoppable(await openSession(flags), flags)
    let progress: Progress | undefined
    const summary = await maintainEach(session, await tablesNamed(session, args, flags), call, {
      onJob(table, job) {
        progress ??= new Progress(table)
        progress.update(`${table}: ${job}`)
      },
      onReport(report) {
        progress?.stop()
        progress = undefined
        for (const line of problemsOf(report)) console.error(printable(`firn: ${line}`))
        if (!flags.json) printResult(report, false, describeMaintenance)
      },
    })
    printResult(summary, flags.json, summarize)
    if (summary.failed > 0) process.exitCode = EXIT_FAILURE
  })
}
