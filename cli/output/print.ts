import { inspect } from 'node:util'
import { FileError, FirnError, messageOf, UsageError } from '../../shared/base/errors.ts'
import { printable } from '../../shared/base/printable.ts'

export { printable }

export const EXIT_FAILURE = 1
export const EXIT_WRONG_CALL = 2
/** `--check` found something that needs attention. */
export const EXIT_ATTENTION = 3

const warned = new Set<string>()

/** Prints a warning to standard error, unless it has been printed already. */
export function printWarning(warning: string): void {
  if (!warned.has(warning)) console.error(printable(`firn: warning: ${warning}`))
  warned.add(warning)
}

/** Prints a result to standard output, and its warnings to standard error. */
export function printResult<T extends object>(
  result: T,
  json: boolean | undefined,
  describe: (result: T) => string[],
): void {
  const warnings = 'warnings' in result && Array.isArray(result.warnings) ? result.warnings : []
  for (const warning of warnings) printWarning(warning)
  console.log(json ? JSON.stringify(result, null, 2) : describe(result).map(printable).join('\n'))
}

export function printJsonError(message: string, file?: string): void {
  console.log(JSON.stringify({ error: { message, file } }, null, 2))
}

/** Prints an error, and returns the exit code. */
export function printError(error: unknown, json: boolean): number {
  const message = messageOf(error)
  if (error instanceof FirnError) console.error(printable(`firn: ${message}`))
  else console.error(`firn: unexpected failure: ${inspect(error).split('\n').map(printable).join('\n')}`)
  if (json) printJsonError(message, error instanceof FileError ? error.location : undefined)
  return error instanceof UsageError ? EXIT_WRONG_CALL : EXIT_FAILURE
}
