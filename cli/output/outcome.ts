import type { Outcome } from '../../shared/maintenance/outcome.ts'
import { EXIT_FAILURE, printResult } from './print.ts'

/** Undefined unless the commit was lost or is in doubt. */
export function describeFailedCommit({ table, outcome, reason }: Outcome & { table: string }): string[] | undefined {
  if (outcome === 'conflict') return [`Nothing was committed to ${table}: ${reason}. Run the command again.`]
  if (outcome !== 'unknown') return undefined
  return [
    `It is not known whether the commit to ${table} landed: ${reason}.`,
    'The table is sound either way, and nothing was deleted.',
  ]
}

/** Prints the report of a change, and fails the command if its commit was lost or is in doubt. */
export function printOutcome<T extends Outcome>(
  report: T,
  json: boolean | undefined,
  describe: (report: T) => string[],
): void {
  printResult(report, json, describe)
  if (report.outcome === 'conflict' || report.outcome === 'unknown') process.exitCode = EXIT_FAILURE
}
