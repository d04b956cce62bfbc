// Splits text into records with Papa Parse, and adds what it does not tell: which fields were quoted, and on what line
// a record begins. It takes `\\"` for an escaped quote, so escapes are hidden from it and resolved here.
import Papa from 'papaparse'
import type { Block } from './blocks.ts'
import type { Dialect } from './csv-dialect.ts'

/** Null for a field that stands for null. */
export type Cells = (string | null)[]

export interface Split {
  /** An empty line is a record with no cells. */
  records: Cells[]
  /** The line on which each record begins, counted from 0. One more follows: that of what was not split. */
  lines: number[]
  /** Where the text that was not split begins. */
  end: number
  /** Why the rest was not split, unless it only needs more text. */
  fault?: string
  /** A quoted field has a doubled quote or a lone escape, which Spark's defaults never write. */
  isUnlikeSpark: boolean
  /** A field is `\N`, and was taken for null although the user has not said so. */
  hasHiveNull?: boolean
}

const HIVE_NULL = '\\N'
const HIVE_ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' }

const literal = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`

function count(text: string, char: string): number {
  let found = 0
  for (let at = text.indexOf(char); at >= 0; at = text.indexOf(char, at + 1)) found++
  return found
}

/** Returns the pattern of an escape with what it escapes. Between quotes, that is only a quote or another escape. */
function escapesOf({ quote, escape: char }: Dialect): RegExp | undefined {
  if (!char || char === quote) return undefined
  return new RegExp(`${literal(char)}(${quote ? `[${literal(quote)}${literal(char)}]` : '[^]'})`, 'g')
}

export function splitRecords(block: Block, dialect: Dialect): Split {
  const { newline, isLast } = block
  const { separator, quote, escape: escapeChar = '', nullValue } = dialect
  // Papa Parse allows spaces after a closing quote only before a separator or a line break.
  const text = isLast && quote && /[^\r\n]/.test(block.text.slice(-1)) ? block.text + newline : block.text
  const escapes = escapeChar && text.includes(escapeChar) ? escapesOf(dialect) : undefined
  const filler = [...'_~#@'].find((char) => !(separator + quote + escapeChar).includes(char)) ?? '\0'
  const masked = escapes ? text.replace(escapes, filler + filler) : text
  const hasQuotes = quote !== '' && masked.includes(quote)
  const parser = new Papa.Parser({ delimiter: separator, newline, quoteChar: quote || '"', fastMode: !hasQuotes })
  const { data, errors }: Papa.ParseResult<string[]> = parser.parse(masked, 0, false)
  const [error] = errors
  // What follows the last line break is a record only at the end of the file.
  const whole = error?.row ?? (isLast && !masked.endsWith(newline) ? data.length : data.length - 1)
  const split: Split = { records: [], lines: [0], end: 0, isUnlikeSpark: false }
  if (error?.code === 'InvalidQuotes')
    split.fault = 'text follows the closing quote of a field, or a quote is not closed'
  else if (error && isLast)
    split.fault = 'a quote is never closed. The file is cut off, or its quote or escape is another'
  const quotedEscapes =
    escapes && quote ? new RegExp(`${escapes.source}|${literal(quote)}(${literal(quote)})`, 'g') : undefined
  const quoteCode = hasQuotes ? quote.charCodeAt(0) : -1
  const nullText = nullValue ?? HIVE_NULL
  let at = 0
  let line = 0
  let nextBreak = text.indexOf(newline) >>> 0
  for (let row = 0; row < whole; row++) {
    const values = data[row]
    const cells: Cells = values
    const last = values.length - 1
    for (let i = 0; i <= last; i++) {
      let value = values[i]
      const start = at
      if (hasQuotes && masked.charCodeAt(at) === quoteCode) {
        const doubled = count(value, quote)
        const end = at + 1 + value.length + doubled
        split.isUnlikeSpark ||= doubled > 0 || (escapes !== undefined && value.includes(escapeChar))
        if (quotedEscapes && value.includes(filler)) value = text.slice(start + 1, end).replace(quotedEscapes, '$1$2')
        cells[i] = value === nullValue ? null : value
        // Spaces may follow the closing quote.
        const next = masked.indexOf(i < last ? separator : newline, end + 1)
        at = next < 0 ? text.length : next
      } else {
        at += value.length
        const isCrlf = i === last && value.endsWith('\r')
        if (escapes || isCrlf) value = text.slice(start, isCrlf ? at - 1 : at)
        if (last === 0 && (quote ? value.trim() : value) === '') cells.length = 0
        else if (value === '' && quote !== '') cells[i] = null
        else if (value === nullText) {
          cells[i] = null
          split.hasHiveNull = nullValue === undefined
        } else if (escapes && !quote) cells[i] = value.replace(escapes, (_, char) => HIVE_ESCAPES[char] ?? char)
        else cells[i] = value
      }
      at += i < last ? separator.length : 1
    }
    for (; nextBreak < at; line++) nextBreak = text.indexOf(newline, nextBreak + 1) >>> 0
    split.records.push(cells)
    split.lines.push(line)
  }
  split.end = Math.min(at, block.text.length)
  return split
}
