// What the commands share that take one table or many.
import type { Command } from 'commander'
import type { Listener, TablesReport } from '../library/each-table.ts'
import type { Session } from '../library/session.ts'
import { listTables, type TableList } from '../library/table-list.ts'
import { plural } from '../shared/base/quantities.ts'
import { isFailure } from '../shared/maintenance/outcome.ts'
import { EXIT_FAILURE, printable, printResult, printWarning } from './output/print.ts'

export const TABLES_HELP = 'folders of tables or of warehouses; with --catalog, db.table or db.*; commas separate'

export interface ExcludeFlag {
  exclude?: string[]
}

export function withExcludeFlag(command: Command): Command {
  const collect = (pattern: string, earlier: string[] = []) => [...earlier, pattern]
  return command.option('--exclude <patterns>', 'not these tables; commas separate, and it can be repeated', collect)
}

/** Lists the tables, and warns of an exclusion that spares none while there is still time to stop. */
export async function tablesNamed(
  { ports, pathBased }: Session,
  args: string[],
  { exclude }: ExcludeFlag,
): Promise<TableList> {
  const list = await listTables(ports, args, { pathBased, exclude })
  for (const warning of list.warnings) printWarning(warning)
  return list
}

/** Prints a problem of one among many tables, under that table's name. */
export function printProblem(table: string, message: string, prefix = ''): void {
  console.error(printable(`firn: ${prefix}${message.startsWith(`${table}:`) ? message : `${table}: ${message}`}`))
}

/** Prints each table's report as it comes. With `--json` only the problems are printed before the end. */
export function printingEach<Report extends { table: string; warnings: string[] }>(
  json: boolean | undefined,
  describe: (report: Report) => string[],
  beforePrinting?: () => void,
): Listener<Report> {
  return {
    onReport(report) {
      beforePrinting?.()
      for (const warning of report.warnings) printProblem(report.table, warning, 'warning: ')
      if (!json) console.log(describe(report).map(printable).join('\n'))
    },
    onFailure({ table, message }) {
      beforePrinting?.()
      printProblem(table, message)
    },
  }
}

function summaryOf({ tables, failures, skipped, excluded, failed }: TablesReport<{ outcome: string }>): string[] {
  const count = (test: (outcome: string) => boolean) => tables.filter(({ outcome }) => test(outcome)).length
  const counts = {
    changed: count((outcome) => outcome !== 'planned' && outcome !== 'nothing' && !isFailure(outcome)),
    'would change': count((outcome) => outcome === 'planned'),
    'with nothing to do': count((outcome) => outcome === 'nothing'),
    skipped: skipped.length,
    excluded: excluded.length,
  }
  const parts = Object.entries(counts).flatMap(([words, number]) => (number > 0 ? `${number} ${words}` : []))
  const total = tables.length + failures.length + skipped.length + excluded.length
  return [
    ...skipped.map(({ table, reason }) => `Skipped ${table}: ${reason}.`),
    `${plural(total, 'table')}: ${[...parts, `${failed} failed`].join(', ')}.`,
  ]
}

export function printSummary(report: TablesReport<{ outcome: string }>, json: boolean | undefined): void {
  printResult(report, json, summaryOf)
  if (report.failed > 0) process.exitCode = EXIT_FAILURE
}
