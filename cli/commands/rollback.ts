import { type Command, Option as Flag } from 'commander'
import { openConnection } from '../../library/open.ts'
import { openStateTable } from '../../library/stack.ts'
import { UsageError } from '../../shared/base/errors.ts'
import { duration } from '../../shared/base/quantities.ts'
import type { RollbackRequest } from '../../shared/maintenance/rollback/rollback.ts'
import { parseSetting } from '../../shared/policy/option.ts'
import { rollbackBesideStack } from '../../shared/workflow/state/command-lease.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { printOutcome } from '../output/outcome.ts'
import { Progress } from '../output/progress.ts'
import { describeRollback } from '../output/rollback.ts'
import { openPaimon, rollBack } from '../paimon/commands.ts'
import { stoppable } from '../signals.ts'

const DEFAULT_WAIT_MS = 5 * 60_000

interface Flags extends ConnectionFlags {
  to?: string
  asOf?: string
  stateTable?: string
  wait?: string
  yes?: boolean
  dryRun?: boolean
  json?: boolean
}

function targetOf({ to, asOf }: Flags): RollbackRequest['target'] {
  if (to !== undefined) return { name: to }
  if (asOf !== undefined) return { asOf }
  throw new UsageError('say where to go back to, with --to TAG, --to SNAPSHOT or --as-of TIME')
}

export function addRollback(program: Command): void {
  const command = program
    .command('rollback')
    .description('make an earlier snapshot the current one')
    .argument('<table>', TABLE_HELP)
    .option('--to <tag-or-snapshot>', 'a tag, or a snapshot id')
    .addOption(
      new Flag('--as-of <time>', 'the table as it was at an ISO time, or that long ago (5m, 3d)').conflicts('to'),
    )
    .option(
      '--state-table <name>',
      "the stack's StateTable, to take the table's lease; without it, a compaction that is running loses its work",
    )
    .option('--wait <duration>', 'for a run of the stack to end (default: 5m)')
    .option('--yes', "do not ask before deleting a Paimon table's later snapshots and their tags")
    .option('--dry-run', 'show what would be undone and change nothing')
    .option('--json', 'print the result as JSON')

  withConnectionFlags(command).action(async (table: string, flags: Flags) => {
    const target = targetOf(flags)
    const waitMs = parseSetting(duration(), '--wait', flags.wait) ?? DEFAULT_WAIT_MS
    const ports = await openConnection(flags)
    const paimon = await openPaimon(ports, flags, table)
    if (paimon) return rollBack(ports, paimon, target, flags)
    const records = flags.stateTable === undefined ? undefined : await openStateTable(flags.stateTable, flags.region)
    const progress = new Progress(`${table}: rolling back`)
    const onWait = (runId: string): void => progress.update(`${table}: waiting for run ${runId} to end`)
    const stack = records && { records, pathBased: flags.catalog === undefined, waitMs, onWait }
    const report = await rollbackBesideStack(stoppable(ports, flags), {
      table,
      target,
      stack,
      dryRun: flags.dryRun,
    }).finally(() => progress.stop())
    printOutcome(report, flags.json, describeRollback)
  })
}
