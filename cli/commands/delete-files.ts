import type { Command } from 'commander'
import { deleteScopeFrom, openConnection } from '../../library/open.ts'
import type { Ports } from '../../shared/base/ports.ts'
import { plural } from '../../shared/base/quantities.ts'
import { type ExpiryRequest, expireSnapshots } from '../../shared/maintenance/expiry/expire.ts'
import { isFailure } from '../../shared/maintenance/maintain.ts'
import { removeOrphans } from '../../shared/maintenance/orphans/remove.ts'
import { expiryOptions } from '../../shared/policy/expiry.ts'
import type { Options } from '../../shared/policy/option.ts'
import { orphanOptions } from '../../shared/policy/orphans.ts'
import { TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { type DeletingFlags, withDeletingFlags } from '../delete-scope.ts'
import { EXIT_FAILURE, printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { describeExpiry, describeOrphans } from '../output/storage.ts'
import { addPolicyFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'

function addJob<Report extends { outcome: string }>(
  command: Command,
  options: Options,
  job: (ports: Ports, request: ExpiryRequest) => Promise<Report>,
  describe: (report: Report) => string[],
): void {
  withDeletingFlags(command.argument('<table>', TABLE_HELP))
  const overrides = addPolicyFlags(command.optionsGroup('Policy (beats the table properties):'), options)

  withConnectionFlags(command).action(async (table: string, flags: DeletingFlags) => {
    const ports = stoppable(await openConnection(flags), flags)
    const progress = new Progress(`${table}: finding the files that are in use`)
    const report = await job(ports, {
      table,
      dryRun: flags.dryRun,
      overrides: overrides(),
      deleteScope: deleteScopeFrom(flags, flags.catalog === undefined ? [] : [ports.catalog]),
      onProgress: (files) =>
        progress.update(`${table}: ${plural(files, 'file')} ${flags.dryRun ? 'found' : 'deleted'}`),
    }).finally(() => progress.stop())
    printResult(report, flags.json, describe)
    if (isFailure(report.outcome)) process.exitCode = EXIT_FAILURE
  })
}

export function addExpire(program: Command): void {
  const command = program
    .command('expire')
    .description('remove old snapshots, and delete the files that only they need')
  const { enabled, ...options } = expiryOptions
  addJob(command, options, expireSnapshots, describeExpiry)
}

export function addRemoveOrphans(program: Command): void {
  const command = program
    .command('remove-orphans')
    .description("delete old files in the table's folder that nothing names")
  const { olderThan, allowRecent } = orphanOptions
  addJob(command, { olderThan: { ...olderThan, flag: 'older-than' }, allowRecent }, removeOrphans, describeOrphans)
}
