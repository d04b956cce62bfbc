// Decides which column each field of a CSV file goes to: by a header's names, or else by position.
import { plural } from '../../../base/quantities.ts'
import { CellError, shown } from './cells.ts'
import type { CsvStart } from './csv-records.ts'
import type { Cells } from './csv-split.ts'

export const TITLE_HINT = '. If the file begins with a title, pass over that with --skip-header-lines'

export interface Layout {
  /** For each field, the place of its column, or -1 if it has none. */
  places: number[]
  /** What each field is called. */
  names: string[]
  /** Present if the first record is a header. */
  header?: Cells
  isByPosition?: true
  warning?: string
}

export interface TableColumns {
  names: string[]
  /** The folders fill these, so a file need not have them. */
  isGiven: boolean[]
  find(name: string): number
}

/** As in Spark, a field without a name is called by its position. */
export function namesOf(cells: Cells): string[] {
  return cells.map((cell, i) => cell?.trim() || `_c${i}`)
}

/** Returns the layout if the cells are all names of columns, or name all that the file must have. */
function byName(cells: Cells | undefined, { names: all, isGiven, find }: TableColumns): Layout | undefined {
  if (!cells?.some((cell) => cell && find(cell.trim()) >= 0)) return undefined
  const names = namesOf(cells)
  const places = names.map(find)
  const named = new Set(places)
  const missing = all.filter((_, place) => !isGiven[place] && !named.has(place))
  if (missing.length > 0 && places.some((place, i) => place < 0 && cells[i]?.trim())) return undefined
  const twice = places.findIndex((place, i) => place >= 0 && places.indexOf(place) < i)
  if (twice >= 0) throw new CellError(`the header has the name ${shown(names[twice])} twice`)
  const warning = `Some files have no column ${missing.map(shown).join(', ')} in their header, so their rows have null there.`
  return { places, names, warning: missing.length > 0 ? warning : undefined }
}

function byPosition({ first, isSeparatorDoubtful }: CsvStart, { names, isGiven }: TableColumns): Layout {
  const own = [...names.keys()].filter((place) => !isGiven[place])
  // Some programs end each line with a separator.
  const hasTrailing = first.length === own.length + 1 && !first[own.length] && own.length === names.length
  const places = first.length === names.length ? [...names.keys()] : hasTrailing ? [...own, -1] : own
  if (first.length > 0 && first.length !== places.length) {
    const given = own.length < names.length ? ' besides those that the folders give' : ''
    throw new CellError(
      `it has ${plural(first.length, 'field')}, and the schema has ${plural(own.length, 'column')}${given}${isSeparatorDoubtful ? '' : TITLE_HINT}`,
    )
  }
  return { places, names: places.map((place) => names[place] ?? ''), isByPosition: true }
}

/** `skipsAreStated` says that the user has counted the header lines, so a line with only some names is a row. */
export function layoutOf(start: CsvStart, table: TableColumns, skipsAreStated: boolean): Layout {
  const { first, skipped } = start
  const headed = byName(first, table)
  if (headed) return { ...headed, header: first }
  const above = skipped?.length === first.length ? byName(skipped, table) : undefined
  if (above) return above
  const unknown = namesOf(first).filter((name) => table.find(name) < 0)
  const known = skipsAreStated ? 0 : first.filter((cell) => cell && table.find(cell.trim()) >= 0).length
  if (known > 0 && 2 * known >= first.length)
    throw new CellError(
      `it looks like a header, but the schema has no column ${shown(unknown[0])}. To read the fields by position, give --skip-header-lines 1, or 0 if it is a row`,
    )
  const warning = 'The first line of some files has names of columns among its fields, and was read as a row.'
  return { ...byPosition(start, table), warning: known > 0 ? warning : undefined }
}

export function checkWidth(cells: Cells, width: number, hint = ''): void {
  if (cells.length !== width)
    throw new CellError(`it has ${plural(cells.length, 'field')}, and the file's first record has ${width}${hint}`)
}

/** Tells whether a record repeats the header, as it does where files were joined. */
export function isHeaderAgain(cells: Cells, header: Cells): boolean {
  const last = header.length - 1
  return (
    cells[last] === header[last] && cells.every((cell, i) => cell?.replace(/^\ufeff/, '') === (header[i] ?? undefined))
  )
}
