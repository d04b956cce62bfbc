// The portable 64-bit Roaring format, straight to and from a set of rows.
import { RowSet } from '../../base/row-set.ts'

const COOKIE_WITHOUT_RUNS = 12346
const COOKIE_WITH_RUNS = 12347
const CONTAINER_ROWS = 65536
const BITMAP_BYTES = CONTAINER_ROWS / 8
/** A container with more values than this is a bitmap. */
const MAX_ARRAY_VALUES = 4096
/** With runs, fewer containers than this go without a table of offsets. */
const MIN_CONTAINERS_WITH_OFFSETS = 4

interface Cursor {
  bytes: Buffer
  at: number
}

function take(cursor: Cursor, length: number): Buffer {
  if (length > cursor.bytes.length - cursor.at) throw new RangeError('its bitmap ends too early')
  cursor.at += length
  return cursor.bytes.subarray(cursor.at - length, cursor.at)
}

/** Adds one container's values to `rows`, and returns how many it holds. */
function readContainer(cursor: Cursor, isRuns: boolean, count: number, first: number, rows: RowSet): number {
  let found = 0
  let next = 0
  const addRun = (start: number, length: number): void => {
    if (start < next || start + length > CONTAINER_ROWS) throw new RangeError('its bitmap has values out of order')
    next = start + length
    found += length
    for (let row = first + start; row < Math.min(first + next, rows.rows); row++) rows.add(row)
    if (first + next > rows.rows) rows.add(first + next - 1)
  }
  if (isRuns) {
    const runs = take(cursor, take(cursor, 2).readUInt16LE() * 4)
    for (let at = 0; at < runs.length; at += 4) addRun(runs.readUInt16LE(at), runs.readUInt16LE(at + 2) + 1)
  } else if (count <= MAX_ARRAY_VALUES) {
    const values = take(cursor, count * 2)
    for (let at = 0; at < values.length; at += 2) addRun(values.readUInt16LE(at), 1)
  } else {
    const bitmap = new RowSet(CONTAINER_ROWS)
    bitmap.bits.set(take(cursor, BITMAP_BYTES))
    for (const position of bitmap.positions()) addRun(position, 1)
  }
  return found
}

function readBitmap32(cursor: Cursor, first: number, rows: RowSet): number {
  const cookie = take(cursor, 4).readUInt32LE()
  const hasRuns = (cookie & 0xffff) === COOKIE_WITH_RUNS
  if (!hasRuns && cookie !== COOKIE_WITHOUT_RUNS) throw new RangeError('it does not hold a Roaring bitmap')
  const containers = hasRuns ? (cookie >>> 16) + 1 : take(cursor, 4).readUInt32LE()
  const runFlags = take(cursor, hasRuns ? Math.ceil(containers / 8) : 0)
  const headers = take(cursor, containers * 4)
  if (!hasRuns || containers >= MIN_CONTAINERS_WITH_OFFSETS) take(cursor, containers * 4)
  let total = 0
  for (let i = 0; i < containers; i++) {
    const key = headers.readUInt16LE(i * 4)
    if (i > 0 && key <= headers.readUInt16LE(i * 4 - 4)) throw new RangeError('its bitmap has keys out of order')
    const count = headers.readUInt16LE(i * 4 + 2) + 1
    const isRuns = hasRuns && (runFlags[i >> 3] & (1 << (i & 7))) !== 0
    if (readContainer(cursor, isRuns, count, first + key * CONTAINER_ROWS, rows) !== count)
      throw new RangeError('its bitmap has other values than its header counts')
    total += count
  }
  return total
}

/** Adds the bitmap's positions to `rows`, and returns how many it holds. Throws a `RangeError` if it is damaged. */
export function readRoaring64(bytes: Buffer, rows: RowSet): number {
  const cursor = { bytes, at: 0 }
  let total = 0
  let previousKey = -1
  for (let left = take(cursor, 8).readBigUInt64LE(); left > 0; left--) {
    const key = take(cursor, 4).readUInt32LE()
    if (key <= previousKey) throw new RangeError('its bitmap has keys out of order')
    previousKey = key
    total += readBitmap32(cursor, key * 2 ** 32, rows)
  }
  return total
}

function words(...values: number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 4)
  for (const [i, value] of values.entries()) bytes.writeUInt32LE(value, i * 4)
  return bytes
}

export function writeRoaring64(rows: RowSet): Buffer {
  if (rows.rows > 2 ** 32) throw new RangeError(`a file of ${rows.rows} rows is too long for a deletion vector here`)
  const headers: number[] = []
  const bodies: Uint8Array[] = []
  for (let key = 0; key * CONTAINER_ROWS < rows.rows; key++) {
    const bitmap = new RowSet(CONTAINER_ROWS)
    bitmap.bits.set(rows.bits.subarray(key * BITMAP_BYTES, (key + 1) * BITMAP_BYTES))
    const values = Uint16Array.from(bitmap.positions())
    if (values.length === 0) continue
    headers.push(key + (values.length - 1) * 2 ** 16)
    bodies.push(values.length > MAX_ARRAY_VALUES ? bitmap.bits : new Uint8Array(values.buffer))
  }
  let offset = 8 + bodies.length * 8
  const offsets = bodies.map((body) => {
    offset += body.length
    return offset - body.length
  })
  // One 32-bit bitmap, under the key 0.
  return Buffer.concat([
    words(1, 0, 0, COOKIE_WITHOUT_RUNS, bodies.length),
    words(...headers),
    words(...offsets),
    ...bodies,
  ])
}
