import { type Command, Option as Flag } from 'commander'
import { rollBack, targetOf } from '../../library/history.ts'
import { openSession } from '../../library/session.ts'
import type { RollbackOptions } from '../../library/types.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { printOutcome } from '../output/outcome.ts'
import { Progress } from '../output/progress.ts'
import { describeRollback } from '../output/rollback.ts'
import { askToRollBack } from '../paimon/confirm.ts'
import { describeRollback as describePaimonRollback } from '../paimon/output.ts'
import { stoppableUnlessPaimon } from '../signals.ts'

type Flags = ConnectionFlags & RollbackOptions & { yes?: boolean; json?: boolean }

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
    targetOf(flags)
    const session = await stoppableUnlessPaimon(await openSession(flags), table, flags)
    const progress = new Progress(`${table}: rolling back`)
    const report = await rollBack(session, table, {
      ...flags,
      onWait: (runId) => progress.update(`${table}: waiting for run ${runId} to end`),
      confirm(plan) {
        progress.stop()
        return flags.yes || askToRollBack(plan)
      },
    }).finally(() => progress.stop())
    if ('format' in report) printOutcome(report, flags.json, describePaimonRollback)
    else printOutcome(report, flags.json, describeRollback)
  })
}
