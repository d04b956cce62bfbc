// Reads CSV records into the slots of a schema.
import { type ReadOptions, replacedWarning, type SourceFile } from '../source-reader.ts'
import type { BlockReader } from './blocks.ts'
import { CellError, shown } from './cells.ts'
import { ColumnError, type Columns, type Slot } from './columns.ts'
import { type Dialect, HIVE_SEPARATOR } from './csv-dialect.ts'
import { checkWidth, isHeaderAgain, layoutOf } from './csv-layout.ts'
import { CsvRecords, type CsvStart, type RecordReader } from './csv-records.ts'
import type { Cells } from './csv-split.ts'
import { jsonReader, type OnUnknown } from './json-rows.ts'
import { JsonScanner } from './json-scanner.ts'

type AddCell = (cell: string) => void

/** Hive has \002 between the items of a column, and the next code at each depth. After \010 it skips some. */
const LAST_HIVE_LEVEL = 8

function isBlankFor({ kind }: Slot, text: string): boolean {
  return kind !== 'string' && kind !== 'binary' && !(text.charCodeAt(0) > 32) && text.trim() === ''
}

/** Adds a value as Hive's LazySimpleSerDe writes it. `level` is the code of the character between its items. */
function addHiveValue(slot: Slot, text: string | undefined, level: number, repetition: number, nullText: string): void {
  const { kind, children } = slot
  if (text === undefined || text === nullText || (children.length === 0 && isBlankFor(slot, text)))
    slot.addNull(repetition)
  else if (children.length === 0) slot.addText(text, 0, text.length, repetition)
  else if (level + (kind === 'map' ? 1 : 0) > LAST_HIVE_LEVEL)
    slot.fail("it is nested too deep for firn to read from Hive's text")
  else if (kind === 'struct') {
    const parts = text.split(String.fromCharCode(level))
    if (parts.length !== children.length)
      slot.fail(`${shown(text)} does not have the struct's ${children.length} fields`)
    for (const [i, child] of children.entries()) addHiveValue(child, parts[i], level + 1, repetition, nullText)
  } else if (text === '') slot.addEmpty(repetition)
  else {
    const keys = new Set<string>()
    for (const [i, item] of text.split(String.fromCharCode(level)).entries()) {
      const itemRepetition = i === 0 ? repetition : slot.itemRepetition
      if (kind === 'list') addHiveValue(children[0], item, level + 1, itemRepetition, nullText)
      else {
        const [key, ...value] = item.split(String.fromCharCode(level + 1))
        if (value.length !== 1 || key === nullText) slot.fail(`${shown(item)} is not a key and a value`)
        children[0].addKey(key, itemRepetition, keys)
        addHiveValue(children[1], value[0], level + 2, itemRepetition, nullText)
      }
    }
  }
}

/** CSV has no spelling of its own for a nested value, so it is Hive's in Hive's text and otherwise JSON. */
function nestedAdder(slot: Slot, dialect: Dialect, onUnknown: OnUnknown): AddCell {
  if (dialect.separator === HIVE_SEPARATOR) {
    if (dialect.escape) slot.fail("firn cannot read a nested value from Hive's text with an escape")
    return (cell) => addHiveValue(slot, cell, 2, 0, dialect.nullValue ?? '\\N')
  }
  const read = jsonReader(slot, onUnknown)
  const json = new JsonScanner()
  return (cell) => {
    try {
      if (isBlankFor(slot, cell)) slot.addNull(0)
      else json.only(cell, () => read(json, 0))
    } catch (error) {
      if (error instanceof ColumnError || !(error instanceof CellError)) throw error
      slot.fail(`${shown(cell)} is not JSON, which a nested value in CSV must be`)
    }
  }
}

function recordReader(
  columns: Columns,
  file: SourceFile,
  start: CsvStart,
  options: ReadOptions,
  onUnknown: OnUnknown,
): RecordReader {
  const { slots, find } = columns
  const { dialect } = start
  const isGiven = columns.beginFile(file)
  const table = { names: slots.map(({ field }) => field.name), isGiven, find }
  const skipsAreStated = options.csv.skipHeaderLines !== undefined
  const { places, names, header, isByPosition, warning } = layoutOf(start, table, skipsAreStated)
  if (warning) options.warn(warning)
  for (const place of places) if (isGiven[place] && !isByPosition) options.warn(replacedWarning(table.names[place]))
  const placed = new Set(places)
  const absent = slots.filter((_, place) => !isGiven[place] && !placed.has(place))
  const targets = places.map((place) => (isGiven[place] ? undefined : slots[place]))
  const nested = targets.map((slot) => (slot?.children.length ? nestedAdder(slot, dialect, onUnknown) : undefined))
  // With no name to go by, only its value shows that a field is the folder's column and not one too many.
  const checked: (string | null)[] = []
  const checkGiven = (place: number, cell: string | null): void => {
    if (!columns.isFolderValue(slots[place], cell))
      slots[place].fail(
        `${shown(cell ?? '')} is not the value that the file's folder gives, so the line has a field too many for the schema`,
      )
    checked[place] = cell
  }
  const addRow = (cells: Cells): void => {
    checkWidth(cells, places.length)
    for (let i = 0; i < cells.length; i++) {
      const cell = cells[i]
      const slot = targets[i]
      if (slot === undefined) {
        if (isByPosition && places[i] >= 0 && checked[places[i]] !== cell) checkGiven(places[i], cell)
        if (!cell || places[i] >= 0) continue
        if (names[i] === '') throw new CellError(`it has more fields than the schema has columns`)
        onUnknown(names[i])
      } else if (cell === null) slot.addNull(0)
      else if (nested[i]) nested[i]?.(cell)
      else if (isBlankFor(slot, cell)) slot.addNull(0)
      else slot.addText(cell, 0, cell.length, 0)
    }
    for (const slot of absent) slot.addNull(0)
    columns.endRow()
  }
  return {
    add(cells) {
      if (cells.length === 0) {
        if (places.length > 1) return
        if (dialect.quote) options.warn('Empty lines in files of one column were passed over, as Spark does.')
        else addRow([''])
      } else if (header && isHeaderAgain(cells, header)) {
        if (cells !== header) options.warn('Lines that repeat the header of their file were passed over.')
      } else if (cells !== start.first || skipsAreStated) addRow(cells)
      else addFirstRow(addRow, cells)
    },
  }
}

function addFirstRow(addRow: (cells: Cells) => void, cells: Cells): void {
  try {
    addRow(cells)
  } catch (error) {
    if (error instanceof ColumnError && !cells.some((cell) => /^[-+]?\d/.test(cell ?? '')))
      error.message += ". If this line is a header with other names than the schema's, give --skip-header-lines 1"
    throw error
  }
}

export function csvRows(
  columns: Columns,
  options: ReadOptions,
  onUnknown: OnUnknown,
): (file: SourceFile) => BlockReader {
  return (file) =>
    new CsvRecords(
      file.location,
      options,
      (name) => columns.find(name) >= 0,
      (start) => recordReader(columns, file, start, options, onUnknown),
    )
}
