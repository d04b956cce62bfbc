// CSV's options as people type them, and what they come to for one file.
import { UsageError } from '../../../base/errors.ts'
import type { CsvOptions } from '../source-reader.ts'
import { shown } from './cells.ts'

/** Hive's own text files have this between their fields, and no quotes. */
export const HIVE_SEPARATOR = '\x01'
const NAMED: Record<string, string> = { none: '', tab: '\t', '\\t': '\t', '\\\\': '\\', '^a': HIVE_SEPARATOR }
const USUAL_SEPARATORS = [';', '\t', '|', ',']

export interface Dialect {
  separator: string
  /** Empty where fields are never quoted. */
  quote: string
  /** Absent where the file must show whether a backslash escapes. */
  escape: string | undefined
  nullValue: string | undefined
}

/** Reads the spellings of Hive's DDL, such as `\t`, `\001` and `\u0001`. */
function unspell(typed: string): string {
  if (Object.hasOwn(NAMED, typed.toLowerCase())) return NAMED[typed.toLowerCase()]
  const [, octal, hex] = /^\\(?:([0-3][0-7]{2}|[0-7])|(x[0-9a-f]{2}|u[0-9a-f]{4}))$/i.exec(typed) ?? []
  if (!octal && !hex) return typed
  return String.fromCharCode(octal ? Number.parseInt(octal, 8) : Number.parseInt(hex.slice(1), 16))
}

function character(name: string, typed: string | undefined): string | undefined {
  const char = typed === undefined ? undefined : unspell(typed)
  if (char !== undefined && (char.length > 1 || /[\r\n]/.test(char)))
    throw new UsageError(`the ${name} must be one character or none, and ${shown(char)} is not`)
  // Spark spells none so.
  return char === '\0' ? '' : char
}

/** Checks the options, and returns them with each character as itself. */
export function resolveCsvOptions(typed: CsvOptions): CsvOptions {
  const separator = typed.separator === undefined ? undefined : unspell(typed.separator)
  const quote = character('quote', typed.quote)
  const escapeChar = character('escape', typed.escape)
  if (separator !== undefined && (separator === '' || /["\r\n\ufeff]/.test(separator)))
    throw new UsageError(`${shown(separator)} cannot be the separator. Give one such as ";", "\\t" or "\\001"`)
  if ([quote, escapeChar].some((char) => char && (separator ?? ',').includes(char)))
    throw new UsageError('the separator must differ from the quote and the escape')
  const { skipHeaderLines = 0 } = typed
  if (!Number.isInteger(skipHeaderLines) || skipHeaderLines < 0)
    throw new UsageError('the header lines to skip must be a whole number, 0 or more')
  return { ...typed, separator, quote, escape: escapeChar }
}

/** Returns the usual separator that a line has most often, outside quotes. */
function likeliestSeparator(line: string, separator: string): string {
  const bare = line.replace(/"[^"]*"/g, '')
  const count = (char: string): number => bare.split(char).length
  return USUAL_SEPARATORS.reduce((best, char) => (count(char) > count(best) ? char : best), separator)
}

/** Another separator than the comma is taken only where the first line leaves no doubt. */
function separatorOf(firstLine: string, isColumn: (name: string) => boolean): string {
  if (firstLine.includes(HIVE_SEPARATOR)) return HIVE_SEPARATOR
  const likely = likeliestSeparator(firstLine, ',')
  return firstLine.split(likely).every((name) => isColumn(name.replaceAll('"', '').trim())) ? likely : ','
}

export function dialectOf(options: CsvOptions, firstLine: string, isColumn: (name: string) => boolean): Dialect {
  const separator = options.separator ?? separatorOf(firstLine, isColumn)
  const quote = options.quote ?? (separator === HIVE_SEPARATOR ? '' : '"')
  return { separator, quote, escape: options.escape ?? (quote ? undefined : ''), nullValue: options.nullValue }
}

/** Advises on a separator that the first line has more often than the one in use. Otherwise it returns nothing. */
export function separatorHint({ separator }: Dialect, firstLine: string): string {
  const likely = separator === HIVE_SEPARATOR ? separator : likeliestSeparator(firstLine, separator)
  if (likely === separator) return ''
  return `The fields seem to be separated by '${likely.replace('\t', '\\t')}' and not '${separator}': say which with --separator`
}
