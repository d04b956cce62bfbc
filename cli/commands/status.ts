import type { Command } from 'commander'
import { connectStack, type StackOptions, type StatusOptions } from '../../library/stack-client.ts'
import { splitAtCommas } from '../../library/table-list.ts'
import { EXIT_ATTENTION, printResult } from '../output/print.ts'
import { describeStatus } from '../output/status.ts'
import { withStackFlags } from '../stack-flags.ts'

type Flags = StackOptions & StatusOptions & { check?: boolean; json?: boolean }

async function showStatus(name: string | undefined, { stateTable, region, check, json, ...options }: Flags) {
  const report = await (await connectStack({ stateTable, region })).status(name, options)
  printResult(report, json, () => describeStatus(report, Date.now()))
  if (check && report.needsAttention) process.exitCode = EXIT_ATTENTION
}

export function addStatus(program: Command): void {
  const command = program
    .command('status')
    .description("show a deployed stack's last evaluation of each table, its recent runs, and what needs attention")
    .argument('[table]', 'db.table, db.* or a location; none for all')
  const addPatterns = (text: string, earlier: string[] = []) => [...earlier, ...splitAtCommas(text)]
  withStackFlags(command)
    .option('--exclude <patterns>', 'not these tables; commas separate, and it can be repeated', addPatterns)
    .option('--check', 'exit with 3 if a table needs attention')
    .option('--run-now', 'end the waits that follow a failure, and ask the stack to do now whatever is due')
    .option('--queue-url <url>', "the stack's queue, needed only before its first evaluation")
    .option('--dry-run', 'show what --run-now would ask for and change nothing')
    .option('--json', 'print the result as JSON')
    .action(showStatus)
}
