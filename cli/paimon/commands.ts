// What the commands do when their table is Paimon's.
import { createInterface } from 'node:readline'
import { absoluteLocation } from '../../shared/adapters/files/paths.ts'
import { messageOf, UsageError } from '../../shared/base/errors.ts'
import type { Ports } from '../../shared/base/ports.ts'
import { inspectPaimonTable, type PaimonInspection } from '../../shared/maintenance/paimon/inspect.ts'
import {
  type PaimonRollbackReport,
  type PaimonRollbackRequest,
  rollbackPaimonTable,
} from '../../shared/maintenance/paimon/rollback.ts'
import type { PaimonTagReport } from '../../shared/maintenance/paimon/tags.ts'
import { isPaimonTable, PaimonTable } from '../../shared/paimon/table.ts'
import type { ConnectionFlags } from '../connection.ts'
import { EXIT_FAILURE, printable, printResult } from '../output/print.ts'
import { describeInspection, describeRollback } from './output.ts'

/** Opens a Paimon table, or returns undefined for any other. */
export async function openPaimon({ store }: Ports, flags: ConnectionFlags, name: string) {
  if (flags.catalog !== undefined) return undefined
  const location = absoluteLocation(name)
  if (!(await isPaimonTable(store, location))) return undefined
  refuseFlags({ '--lock-table': flags.lockTable })
  return new PaimonTable(store, location)
}

function refuseFlags(flags: Record<string, unknown>): void {
  const stray = Object.keys(flags).find((flag) => flags[flag] !== undefined)
  if (stray) throw new UsageError(`${stray} has no use on a Paimon table`)
}

export function printTagChange(
  report: PaimonTagReport,
  json: boolean | undefined,
  describe: (report: PaimonTagReport) => string[],
): void {
  printResult(report, json, describe)
  if (report.failures.length > 0) process.exitCode = EXIT_FAILURE
}

async function ask(plan: PaimonRollbackReport): Promise<boolean> {
  for (const line of [...describeRollback(plan), ...plan.warnings]) console.error(printable(line))
  if (!process.stdin.isTTY) throw new UsageError('a Paimon rollback cannot be undone; add --yes to go ahead')
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await new Promise<string>((resolve) => {
    terminal.on('close', () => resolve('')).question('Are the writers stopped, and shall these go? [y/N] ', resolve)
  })
  terminal.close()
  return /^y(es)?$/i.test(answer.trim())
}

export async function rollBack(
  { clock }: Ports,
  table: PaimonTable,
  target: PaimonRollbackRequest['target'],
  flags: { yes?: boolean; dryRun?: boolean; json?: boolean; stateTable?: string; wait?: string },
): Promise<void> {
  refuseFlags({ '--state-table': flags.stateTable, '--wait': flags.wait })
  const confirm = flags.yes ? async () => true : ask
  printResult(
    await rollbackPaimonTable(table, clock, { target, confirm, dryRun: flags.dryRun }),
    flags.json,
    describeRollback,
  )
}

export async function inspectOne(
  { clock }: Ports,
  table: PaimonTable,
  flags: { branch?: string; orphans?: boolean; html?: string; json?: boolean },
): Promise<void> {
  refuseFlags({ '--branch': flags.branch, '--orphans': flags.orphans, '--html': flags.html })
  printResult(await inspectPaimonTable(table, clock), flags.json, describeInspection)
}

/** Inspects each table. One that fails is added to `failures`, and stops no other. */
export async function inspectAll(
  { clock }: Ports,
  tables: PaimonTable[],
  failures: { table: string; message: string }[],
): Promise<PaimonInspection[]> {
  const inspections: PaimonInspection[] = []
  for (const table of tables) {
    await inspectPaimonTable(table, clock).then(
      (inspection) => inspections.push(inspection),
      (error) => failures.push({ table: table.location, message: messageOf(error) }),
    )
  }
  return inspections
}
