// Judges a reader's answers. An answer is `{ rows }`, sorted, or `{ error }`.
import { isDeepStrictEqual } from 'node:util'
import { sortRows } from '../interop/support/python-peer.ts'
import { NESTED } from './columns.ts'

const brief = (value) => JSON.stringify(value)?.slice(0, 100)

/** Says how two sorted lists of rows differ, if they do. */
function difference(rows, wanted) {
  if (rows.length !== wanted.length) return `${rows.length} rows instead of ${wanted.length}`
  for (const [i, row] of rows.entries()) {
    const name = Object.keys({ ...wanted[i], ...row }).find((key) => !isDeepStrictEqual(row[key], wanted[i][key]))
    if (name) return `${name} is ${brief(row[name])} instead of ${brief(wanted[i][name])}`
  }
  return undefined
}

/** Each reader has its own form for a list, a map and a struct, but the numbers in them come in the same order. */
function comparable(name, value) {
  return NESTED.some((column) => column.name === name) ? (JSON.stringify(value)?.match(/\d+/g) ?? []) : value
}

/** Says why an answer is not what was written, if it is not. Only the query's expected columns are compared. */
export function whyWrong({ rows, error }, { expected }) {
  if (error) return error
  const names = Object.keys(expected[0] ?? {})
  const known = (row) => Object.fromEntries(names.map((name) => [name, comparable(name, row[name])]))
  return difference(sortRows(rows.map(known)), sortRows(expected.map(known)))
}

/** Says how an answer differs from an earlier one in any column, if it does. */
export const whyChanged = ({ rows, error }, before) => error ?? difference(rows, before.rows)

/** The same after a write, for the rows that it did not touch. Counts and extremes may change. */
export function whyWrongAfterWrite(answer, query, before, touched) {
  const untouched = ({ rows }) => ({ rows: rows.filter((row) => 'id' in row && !touched.includes(row.id)) })
  return whyWrong(answer, query) ?? whyChanged(untouched(answer), untouched(before))
}

/** Records an answer that a job changed. A wrong one may change, since the rewritten files no longer mislead the reader. */
export function recordChange({ before, misread, broken }, query, answer, why) {
  const wasWrong = whyWrong(before.get(query.name), query) !== undefined
  if (!wasWrong || answer.error) broken.set(query.name, why)
  else {
    before.set(query.name, answer)
    misread.set(query.name, `${why}, and is now ${whyWrong(answer, query) ? 'still wrong' : 'right'}`)
  }
}

/**
 * A reader's result on a table. `unread` maps a query's name to why the reader failed it without firn, and `misread` and
 * `broken` to what it answered after firn.
 */
export function verdictOf({ asked, unread, misread, broken, endedAtExpiry }) {
  if (broken.size > 0) return 'BROKEN'
  if (misread.size > 0) return 'misread'
  if (unread.size === asked) return 'unread'
  if (endedAtExpiry) return 'expiry'
  return unread.size > 0 ? 'part' : 'same'
}
