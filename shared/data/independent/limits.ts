// hyparquet holds a row group's bytes and decodes a page whole. Beyond these limits the check gives no opinion.
import { formatBytes, plural } from '../../base/quantities.ts'

const GROUP_BYTES = 512 * 1024 * 1024
/** A row takes 24 bytes while its row group is hashed. */
const GROUP_ROWS = 32_000_000
const PAGE_BYTES = 256 * 1024 * 1024
/** A value may become an object of a hundred bytes. */
const PAGE_VALUES = 8_000_000

function check(subject: string, amount: number, limit: number, spell: (amount: number) => string): void {
  if (amount > limit) throw new RangeError(`${subject} ${spell(amount)}, and its limit is ${spell(limit)}`)
}

export function checkRowGroup(rows: number, storedBytes: number): void {
  check('a row group takes', storedBytes, GROUP_BYTES, formatBytes)
  check('a row group has', rows, GROUP_ROWS, (count) => plural(count, 'row'))
}

export function checkPage(values: number, decodedBytes: number): void {
  check('a page decodes to', decodedBytes, PAGE_BYTES, formatBytes)
  check('a page has', values, PAGE_VALUES, (count) => plural(count, 'value'))
}
