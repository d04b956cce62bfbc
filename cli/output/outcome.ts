import { isFailure, type Outcome } from '../../shared/maintenance/outcome.ts'
import { EXIT_FAILURE, printResult } from './print.ts'

/** Describes a commit that may or may not have landed. */
export function describeUnknownCommit(table: string, reason: string | undefined): [doubt: string, assurance: string] {
  return [
    `It is not known whether the commit to ${table} landed: ${reason}.`,
    'The table is intact either way, and nothing was deleted.',
  ]
}

/** Describes a commit that was lost or is in doubt. Returns undefined for any other outcome. */
export function describeFailedCommit({ table, outcome, reason }: Outcome & { table: string }): string[] | undefined {
  if (outcome === 'conflict') return [`Nothing was committed to ${table}: ${reason}. Run the command again.`]
  return outcome === 'unknown' ? describeUnknownCommit(table, reason) : undefined
}

/** Prints the report of a change, and fails the command if its work was left undone. */
export function printOutcome<T extends { outcome: string }>(
  report: T,
  json: boolean | undefined,
  describe: (report: T) => string[],
): void {
  printResult(report, json, describe)
  if (isFailure(report.outcome)) process.exitCode = EXIT_FAILURE
}
