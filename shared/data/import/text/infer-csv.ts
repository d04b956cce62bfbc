// Infers the columns of CSV files from all of their values, and whether their first lines are headers.
import { FileError } from '../../../base/errors.ts'
import { plural } from '../../../base/quantities.ts'
import type { ReadOptions } from '../source-reader.ts'
import { CellError, shown } from './cells.ts'
import { HIVE_SEPARATOR } from './csv-dialect.ts'
import { checkWidth, isHeaderAgain, namesOf, TITLE_HINT } from './csv-layout.ts'
import { CsvRecords, type CsvStart, type RecordReader } from './csv-records.ts'
import type { Cells } from './csv-split.ts'
import { Guess } from './guess.ts'
import { detached, type Inference, optionalField } from './infer-json.ts'

/** Files that begin in more ways than this have no common header. */
const MAX_DOUBTFUL = 100
const MAX_COLUMNS = 10_000
/** What programs write in a row for a missing number. */
const NO_NAME = /^\s*(NaN|-?Inf(inity)?|null|none|#?n\/?a|[-?]*)\s*$/i

/** Files with the same first line, which may be a header or a row. */
interface Group {
  location: string
  first: Cells
  /** Of the records after it. */
  guesses: Guess[]
  files: number
}

function isTyped(guess: Guess): boolean {
  return guess.type().kind !== 'string'
}

function guessOf(cell: string | null): Guess {
  const guess = new Guess()
  guess.addCell(cell ?? '')
  return guess
}

function couldBeNames(cells: Cells): boolean {
  return cells.some(Boolean) && !cells.some((cell) => /^\s*[-+]?[\d.]+\s*$/.test(cell ?? '') || isTyped(guessOf(cell)))
}

class CsvInference implements Inference {
  readonly #options: ReadOptions
  /** By name in lower case. */
  readonly #named = new Map<string, { name: string; guess: Guess }>()
  readonly #doubtful = new Map<string, Group>()
  /** All the files without a header. */
  #headless: Group | undefined

  constructor(options: ReadOptions) {
    this.#options = options
  }

  readonly begin: Inference['begin'] = ({ location }) =>
    new CsvRecords(
      location,
      this.#options,
      () => false,
      (start) => this.#reader(location, start),
    )

  fields() {
    for (const group of this.#doubtful.values()) {
      const isShared = group.files > 1 && this.#doubtful.size === 1 && !this.#headless
      if (isShared || this.#isKnown(group.first) || this.#standsOut(group)) this.#addHeaded(group)
      else if (this.#headless || this.#named.size > 0) this.#addHeadless(group)
      else
        throw new FileError(
          group.location,
          'its first line may be a header or a row, since all its columns are text. Give --skip-header-lines 1 for a header, or 0 for a row',
        )
    }
    const headless = this.#headless
    if (headless && this.#named.size === 0) {
      this.#options.warn('The files have no header, so the columns are named by position. --schema gives them names.')
      return headless.guesses.map((guess, i) => optionalField(`_c${i}`, guess.type()))
    }
    const columns = [...this.#named.values()]
    if (headless) {
      this.#checkSameWidth(headless, columns.length)
      this.#options.warn(`Only some files have a header. ${headless.location} has none, and is read by position.`)
      for (const [i, { guess }] of columns.entries()) guess.merge(headless.guesses[i])
    }
    return columns.map(({ name, guess }) => optionalField(name, guess.type()))
  }

  #reader(location: string, { first, skipped, dialect, isSeparatorDoubtful }: CsvStart): RecordReader {
    if (first.length === 0) return { add() {} }
    if (isSeparatorDoubtful) throw new CellError('its separator is in doubt')
    if (first.length > MAX_COLUMNS) throw new CellError(`it has more than ${MAX_COLUMNS} fields`)
    const { skipHeaderLines } = this.#options.csv
    // A spreadsheet pads a title with empty fields.
    const above =
      skipped?.length === first.length && 2 * skipped.filter(Boolean).length > first.length ? skipped : undefined
    const mayBeHeader = !above && skipHeaderLines !== 0 && dialect.separator !== HIVE_SEPARATOR && couldBeNames(first)
    const guesses = first.map(() => new Guess())
    const group = { location, first: (above ?? first).map((cell) => cell && detached(cell)), guesses, files: 1 }
    let rows = 0
    return {
      add: (cells) => {
        if (cells.length === 0 || (cells === first && !above) || (mayBeHeader && isHeaderAgain(cells, first))) return
        checkWidth(cells, first.length, rows++ < 2 ? TITLE_HINT : '')
        for (let i = 0; i < cells.length; i++) guesses[i].addCell(cells[i] ?? '')
      },
      end: () => {
        if (above || (mayBeHeader && (this.#isKnown(first) || this.#standsOut(group)))) this.#addHeaded(group)
        else if (mayBeHeader) this.#addDoubtful(group)
        else this.#addHeadless(group)
      },
    }
  }

  /** Tells whether the first line has text above a column of numbers, dates or the like. */
  #standsOut({ first, guesses }: Group): boolean {
    return first.some((cell, i) => cell && !NO_NAME.test(cell) && isTyped(guesses[i]))
  }

  #isKnown(cells: Cells): boolean {
    return 2 * cells.filter((cell) => cell && this.#named.has(cell.trim().toLowerCase())).length >= cells.length
  }

  #addHeaded({ location, first, guesses }: Group): void {
    const seen = new Set<string>()
    for (const [i, name] of namesOf(first).entries()) {
      const key = name.toLowerCase()
      if (seen.has(key)) throw new FileError(location, `its header has the name ${shown(name)} twice`)
      seen.add(key)
      // A separator at the end of each line makes no column.
      if (!first[i]?.trim() && guesses[i].isEmpty) continue
      if (!this.#named.has(key)) this.#named.set(key, { name, guess: new Guess() })
      this.#named.get(key)?.guess.merge(guesses[i])
    }
    if (this.#named.size > MAX_COLUMNS) throw new FileError(location, `the headers have more than ${MAX_COLUMNS} names`)
  }

  #addDoubtful(group: Group): void {
    const key = JSON.stringify(group.first)
    const same = this.#doubtful.get(key)
    if (same) {
      same.files++
      for (const [i, guess] of same.guesses.entries()) guess.merge(group.guesses[i])
    } else if (this.#doubtful.size < MAX_DOUBTFUL) this.#doubtful.set(key, group)
    else this.#addHeadless(group)
  }

  #addHeadless(group: Group): void {
    this.#headless ??= group
    this.#checkSameWidth(group, this.#headless.guesses.length)
    for (const [i, guess] of this.#headless.guesses.entries()) {
      guess.merge(group.guesses[i])
      guess.merge(guessOf(group.first[i]))
    }
  }

  #checkSameWidth({ location, first }: Group, width: number): void {
    if (first.length !== width)
      throw new FileError(
        location,
        `it has no header and ${plural(first.length, 'field')}, and other files have ${width}`,
      )
  }
}

export function csvInference(options: ReadOptions): Inference {
  return new CsvInference(options)
}
