import type { Command } from 'commander'
import { connectStack, type StackOptions } from '../../library/stack-client.ts'
import { describePaused, describeResumed } from '../output/pauses.ts'
import { printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { withStackFlags } from '../stack-flags.ts'

type Flags = StackOptions & { for?: string; dryRun?: boolean; json?: boolean }

async function pause(pattern: string | undefined, { stateTable, region, json, ...options }: Flags): Promise<void> {
  const stack = await connectStack({ stateTable, region })
  const progress = new Progress('pausing')
  const onWait = (table: string) =>
    progress.update(`The pause is stored. Waiting for a commit or deletion that ${table} had begun`)
  printResult(await stack.pause(pattern, { ...options, onWait }).finally(() => progress.stop()), json, describePaused)
}

async function resume(pattern: string | undefined, { stateTable, region, json, dryRun }: Flags): Promise<void> {
  printResult(await (await connectStack({ stateTable, region })).resume(pattern, { dryRun }), json, describeResumed)
}

function addCommand(program: Command, name: string, description: string): Command {
  const command = program
    .command(name)
    .description(description)
    .argument('[pattern]', 'db.table, db.* or a location; commas separate names; none for all')
  return withStackFlags(command)
    .option('--dry-run', 'show the tables and change nothing')
    .option('--json', 'print the result as JSON')
}

export function addPauseAndResume(program: Command): void {
  addCommand(program, 'pause', 'stop a deployed stack from committing to tables and deleting their files')
    .option('--for <duration>', 'resume by itself after this long, such as 2h (default: until firn resume)')
    .action(pause)
  addCommand(program, 'resume', 'end a pause, and take up the work that waited').action(resume)
}
