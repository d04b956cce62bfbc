import type { Command } from 'commander'
import { toUnset } from '../../library/options.ts'
import { changeEach, changeOne, type PolicyCall, showPolicy } from '../../library/properties.ts'
import { openSession } from '../../library/session.ts'
import { UsageError } from '../../shared/base/errors.ts'
import { checkWanted, type WantedProperties } from '../../shared/maintenance/properties/change.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import {
  type ExcludeFlag,
  printingEach,
  printSummary,
  TABLES_HELP,
  tablesNamed,
  withExcludeFlag,
} from '../many-tables.ts'
import { printOutcome } from '../output/outcome.ts'
import { printResult } from '../output/print.ts'
import { describePolicy, describeProperties } from '../output/properties.ts'
import { addMaintenanceFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'
import { stateTableFlag } from '../stack-flags.ts'

type Flags = ConnectionFlags & ExcludeFlag & { dryRun?: boolean; json?: boolean }

/** Splits each argument at its first `=`, so a value may hold any text. */
function parseAssignments(args: string[]): WantedProperties {
  const wanted = new Map<string, string>()
  for (const arg of args) {
    const at = arg.indexOf('=')
    if (at < 0) throw new UsageError(`"${arg}" is not KEY=VALUE; put a pattern, and a value with spaces, in quotes`)
    const [name, value] = [arg.slice(0, at), arg.slice(at + 1)]
    if ((wanted.get(name) ?? value) !== value) throw new UsageError(`${name} is given twice, with different values`)
    wanted.set(name, value)
  }
  return wanted
}

async function change(tables: string, wanted: WantedProperties, flags: Flags): Promise<void> {
  const { dryRun, json } = flags
  checkWanted(wanted)
  const session = stoppable(await openSession(flags), flags)
  const list = await tablesNamed(session, [tables], flags)
  const call = { wanted, dryRun }
  if (list.only !== undefined) printOutcome(await changeOne(session, list.only, call), json, describeProperties)
  else printSummary(await changeEach(session, list, call, printingEach(json, describeProperties)), json)
}

function changeCommand(program: Command, name: string, description: string, what: [string, string]): Command {
  const command = program
    .command(name)
    .description(description)
    .argument('<tables>', TABLES_HELP)
    .argument(...what)
  withExcludeFlag(command)
    .option('--dry-run', 'check the change, show it and commit nothing')
    .option('--json', 'print the result as JSON')
  return withConnectionFlags(command)
}

function addPolicy(program: Command): void {
  const command = program
    .command('policy')
    .description('show each setting that is in force on a table, and where it comes from')
    .argument('<table>', TABLE_HELP)
    .addOption(stateTableFlag())
    .option('--no-stack', 'consult no stack')
    .option('--json', 'print the result as JSON')
  const overrides = addMaintenanceFlags(command)
  withConnectionFlags(command).action(async (table: string, flags: Flags & PolicyCall) => {
    const call = { stateTable: flags.stateTable, stack: flags.stack, overrides: overrides() }
    printResult(await showPolicy(await openSession(flags), table, call), flags.json, describePolicy)
  })
}

export function addProperties(program: Command): void {
  changeCommand(program, 'set', 'set table properties, in one commit', [
    '<key=value...>',
    "firn's settings, Iceberg's properties or your own",
  ]).action((tables: string, args: string[], flags: Flags) => change(tables, parseAssignments(args), flags))
  changeCommand(program, 'unset', 'remove table properties, in one commit', [
    '<keys...>',
    "the properties' names",
  ]).action((tables: string, names: string[], flags: Flags) => change(tables, toUnset(names), flags))
  addPolicy(program)
}
