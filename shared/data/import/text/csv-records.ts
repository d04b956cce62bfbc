// Reads one CSV file's records from its blocks: skips header lines, joins a record that spans blocks, and finds out
// how the file escapes a quote.
import { isDeepStrictEqual } from 'node:util'
import { formatBytes } from '../../../base/quantities.ts'
import type { CsvOptions, ReadOptions } from '../source-reader.ts'
import { type Block, type BlockReader, MAX_RECORD_BYTES } from './blocks.ts'
import { CellError } from './cells.ts'
import { atLine } from './columns.ts'
import { type Dialect, dialectOf, separatorHint } from './csv-dialect.ts'
import { type Cells, type Split, splitRecords } from './csv-split.ts'

/** How far to read on for a record that shows what a backslash means. */
const LOOKAHEAD = 1024 * 1024
const AMBIGUOUS = `a backslash between quotes may be an escape, as Spark writes it, or plain text. Say which with --escape '\\' or --escape none`
const HIVE_NULLS = `Fields of \\N were read as null. If Hive wrote the files, --quote none also keeps their empty strings. If \\N is text, give --null-value ''.`

/** What is known of a file at its first record. */
export interface CsvStart {
  dialect: Dialect
  /** Empty if the file has only empty lines. */
  first: Cells
  /** The last of the lines that were skipped. */
  skipped: Cells | undefined
  /** Another separator seems likelier, which any error will say. */
  isSeparatorDoubtful: boolean
}

export interface RecordReader {
  /** Takes each record, with the first. An empty line has no cells. */
  add(cells: Cells): void
  end?(): void
}

/** Returns how many records come before the first that is malformed, or has another number of fields. */
function soundRecords({ records, fault }: Split, known: number | undefined): number {
  const width = known ?? records.find(({ length }) => length > 0)?.length
  const odd = records.findIndex(({ length }) => length > 0 && length !== width)
  if (odd >= 0) return odd
  return fault ? records.length : Number.POSITIVE_INFINITY
}

export class CsvRecords implements BlockReader {
  readonly #location: string
  readonly #options: CsvOptions
  readonly #warn: ReadOptions['warn']
  readonly #isColumn: (name: string) => boolean
  readonly #begin: (start: CsvStart) => RecordReader
  #dialect: Dialect | undefined
  #reader: RecordReader | undefined
  #width: number | undefined
  #toSkip: number
  #skipped: string | undefined
  #hint = ''
  /** Those before the first record. They are rows in Hive's text of one column. */
  #emptyLines = 0
  /** The text that could not be split yet, its first line, and the length at which to try again. */
  #rest = ''
  #line = 1
  #retryLength = 0

  constructor(
    location: string,
    { csv, warn }: ReadOptions,
    isColumn: (name: string) => boolean,
    begin: (start: CsvStart) => RecordReader,
  ) {
    this.#isColumn = isColumn
    this.#location = location
    this.#options = csv
    this.#warn = warn
    this.#begin = begin
    this.#toSkip = csv.skipHeaderLines ?? 0
  }

  get nextLine(): number {
    return this.#line + this.#rest.split('\n').length - 1
  }

  read({ text: added, newline, isLast }: Block): void {
    const text = this.#rest + this.#skip(added, newline)
    this.#rest = text
    if (text.length < this.#retryLength && !isLast) return
    const firstLine = this.#line
    try {
      const split = this.#split({ text, newline, isLast })
      for (let i = 0; i < split.records.length; i++) {
        this.#line = firstLine + split.lines[i]
        this.#add(split.records[i], newline)
      }
      this.#line = firstLine + split.lines[split.records.length]
      if (split.hasHiveNull && this.#dialect?.quote) this.#warn(HIVE_NULLS)
      if (split.fault) throw new CellError(split.fault)
      this.#rest = text.slice(split.end)
      this.#retryLength = Math.min(2 * this.#rest.length, MAX_RECORD_BYTES)
      if (this.#rest.length > MAX_RECORD_BYTES)
        throw new CellError(
          `a quote is not closed within firn's limit of ${formatBytes(MAX_RECORD_BYTES)} for a record`,
        )
      if (isLast && this.#emptyLines > 0) this.#start([], newline)
      if (isLast) this.#reader?.end?.()
    } catch (error) {
      throw atLine(this.#location, this.#line, error, this.#hint && `. ${this.#hint}`)
    }
  }

  /** Like Hive, this counts lines and not records. */
  #skip(text: string, newline: string): string {
    let at = 0
    for (; this.#toSkip > 0 && at < text.length; this.#toSkip--, this.#line++) {
      const end = text.indexOf(newline, at) + 1 || text.length
      this.#skipped = text.slice(at, end)
      at = end
    }
    return at > 0 ? text.slice(at) : text
  }

  #split(block: Block): Split {
    const { text } = block
    const firstLine = this.#dialect ? undefined : /[^\r\n]+/.exec(text)?.[0]
    const dialect = this.#dialect ?? dialectOf(this.#options, firstLine ?? '', this.#isColumn)
    if (firstLine) {
      this.#dialect = dialect
      if (this.#options.separator === undefined) this.#hint = separatorHint(dialect, firstLine)
    }
    const plain = splitRecords(block, dialect)
    if (dialect.escape !== undefined) return plain
    const { quote } = dialect
    if (text.includes(quote) && (text.includes(`\\${quote}`) || text.includes('\\\\')))
      return this.#choose(block, dialect, plain)
    if (plain.isUnlikeSpark) dialect.escape = ''
    return plain
  }

  /** Reads the text both ways, and settles the file's escape where only one way is well-formed. */
  #choose(block: Block, dialect: Dialect, plain: Split): Split {
    const escaped = splitRecords(block, { ...dialect, escape: '\\' })
    if (isDeepStrictEqual(plain, escaped)) return plain
    const [plainSound, escapedSound] = [plain, escaped].map((split) => soundRecords(split, this.#width))
    const isOpen = !block.isLast && block.text.length < LOOKAHEAD
    const isUndecided = plainSound === escapedSound && plainSound === Number.POSITIVE_INFINITY
    if (isUndecided && !escaped.isUnlikeSpark) {
      if (isOpen) return { records: [], lines: [0], end: 0, isUnlikeSpark: false }
      const differing = escaped.records.findIndex((cells, i) => !isDeepStrictEqual(cells, plain.records[i]))
      const same = differing < 0 ? escaped.records.length : differing
      return { ...escaped, records: escaped.records.slice(0, same), fault: AMBIGUOUS }
    }
    dialect.escape = escapedSound > plainSound && !escaped.isUnlikeSpark ? '\\' : ''
    return dialect.escape ? escaped : plain
  }

  #add(cells: Cells, newline: Block['newline']): void {
    if (!this.#reader && cells.length > 0) this.#start(cells, newline)
    if (this.#reader) this.#reader.add(cells)
    else this.#emptyLines++
  }

  #start(first: Cells, newline: Block['newline']): void {
    const dialect = this.#dialect ?? dialectOf(this.#options, '', this.#isColumn)
    const text = this.#skipped
    const skipped = text === undefined ? undefined : splitRecords({ text, newline, isLast: true }, dialect).records[0]
    this.#width = first.length
    this.#reader = this.#begin({ dialect, first, skipped, isSeparatorDoubtful: this.#hint !== '' })
    for (; this.#emptyLines > 0; this.#emptyLines--) this.#reader.add([])
  }
}
