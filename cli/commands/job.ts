import type { Command } from 'commander'
import { deleteScopeFrom, openConnection } from '../../library/open.ts'
import { type Job, runJob } from '../../shared/maintenance/job.ts'
import { TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { type DeletingFlags, withDeletingFlags } from '../delete-scope.ts'
import { WORDED_JOBS } from '../jobs/index.ts'
import type { Wording } from '../jobs/wording.ts'
import { printOutcome } from '../output/outcome.ts'
import { Progress } from '../output/progress.ts'
import { addPolicyFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'

function addJob(program: Command, job: Job, own: NonNullable<Wording['command']>, { describe }: Wording): void {
  const command = program.command(own.name).description(own.description).argument('<table>', TABLE_HELP)
  own.addFlags?.(command)
  if (job.deletesFiles) withDeletingFlags(command)
  else command.option('--dry-run', 'show the plan and change nothing').option('--json', 'print the result as JSON')
  const overrides = addPolicyFlags(command, own.options ?? {})

  withConnectionFlags(command).action(async (table: string, flags: DeletingFlags) => {
    const progress = new Progress(`${table}: ${own.activity}`)
    const request = { table, dryRun: flags.dryRun, overrides: overrides(), ...own.request?.(table, flags, progress) }
    const ports = stoppable(await openConnection(flags), flags)
    const deleteScope = deleteScopeFrom(flags, flags.catalog === undefined ? [] : [ports.catalog])
    const report = await runJob(job, ports, { ...request, deleteScope }).finally(() => progress.stop())
    printOutcome(report, flags.json, describe)
  })
}

/** Adds the command of each job that has one. */
export function addJobs(program: Command): void {
  for (const { job, wording } of WORDED_JOBS) if (wording.command) addJob(program, job, wording.command, wording)
}
