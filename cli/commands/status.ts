import { type Command, Option as Flag } from 'commander'
import { findStateTable, openQueue, openStateTable } from '../../library/stack.ts'
import { systemClock as clock } from '../../shared/base/clock.ts'
import { FirnError, TableNotFoundError, UsageError } from '../../shared/base/errors.ts'
import { systemRandom as random } from '../../shared/base/random.ts'
import { queueOf, requestRuns } from '../../shared/workflow/status/request-run.ts'
import { isNamed, readTableRecords, statusOf } from '../../shared/workflow/status/status.ts'
import { printResult } from '../output/print.ts'
import { describeStatus, type StatusReport } from '../output/status.ts'

interface Flags {
  stateTable?: string
  region?: string
  runNow?: boolean
  queueUrl?: string
  dryRun?: boolean
  json?: boolean
}

async function showStatus(name: string | undefined, flags: Flags): Promise<void> {
  const { region, runNow, dryRun = false } = flags
  if (!runNow && (dryRun || flags.queueUrl)) throw new UsageError('--dry-run and --queue-url go with --run-now')
  if (runNow && name === undefined) throw new UsageError("--run-now needs a table, or '*' for all")
  const stateTable = flags.stateTable ?? (await findStateTable(region))
  const records = await openStateTable(stateTable, region)
  const all = await readTableRecords(records)
  const named = all.filter(({ table }) => name === undefined || isNamed(table, name))

  let tables = named.map(({ table }) => table)
  if (name !== undefined && tables.length === 0) {
    if (!runNow || name.includes('*')) {
      throw new TableNotFoundError(
        `${name}: the stack has not evaluated such a table; check the name, and the stack's include and exclude`,
      )
    }
    tables = [name]
  }
  const report: StatusReport = { stateTable, tables: named.map((record) => statusOf(record, clock.now())) }
  if (runNow) {
    const url = flags.queueUrl ?? queueOf(all)
    if (url === undefined) throw new FirnError(`${stateTable} does not name the stack's queue yet; give --queue-url`)
    if (!dryRun) await requestRuns({ records, clock, random, queue: await openQueue(url, region) }, tables)
    report.requested = { tables, dryRun }
  }
  printResult(report, flags.json, () => describeStatus(report, clock.now()))
}

export function addStatus(program: Command): void {
  program
    .command('status')
    .description("show a deployed stack's last evaluation of each table, its recent runs, and what it skipped")
    .argument('[table]', 'db.table, db.* or a location; none for all')
    .addOption(
      new Flag('--state-table <name>', "the stack's StateTable, where the region has several").env('FIRN_STATE_TABLE'),
    )
    .option('--region <region>', 'the AWS region, where not the one of your AWS settings')
    .option('--run-now', "end the table's pauses, and ask the stack to do now whatever is due")
    .option('--queue-url <url>', "the stack's queue, needed only before its first evaluation")
    .option('--dry-run', 'show what --run-now would ask for and change nothing')
    .option('--json', 'print the result as JSON')
    .action(showStatus)
}
