// Hashes rows to 64 bits, as two lanes of 32. Sums of such hashes compare rows in any order, in constant memory.
import type { Cell } from './columns.ts'

const scratch = new DataView(new ArrayBuffer(8))

function avalanche(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b)
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35)
  return twice ^ (twice >>> 16)
}

/** A running hash for each row of a row group. */
export class RowHashes {
  readonly #lanes: Int32Array

  constructor(rows: number) {
    this.#lanes = new Int32Array(2 * rows)
  }

  clear(): void {
    this.#lanes.fill(0)
  }

  /** Adds one entry of a column: its place in the row's nesting, and its value. All NaNs hash alike. */
  addEntry(row: number, cell: Cell, gap: number, repetition: number): void {
    this.#add(row, (gap << 16) | repetition)
    if (typeof cell === 'object') {
      this.#add(row, cell.length)
      for (let i = 0; i < cell.length; i += 4) {
        let word = 0
        for (let at = Math.min(i + 4, cell.length) - 1; at >= i; at--) word = (word << 8) | cell[at]
        this.#add(row, word)
      }
    } else if (typeof cell === 'bigint') {
      scratch.setBigInt64(0, cell)
      this.#addScratch(row)
      if (BigInt.asIntN(64, cell) !== cell) this.addEntry(row, cell >> 64n, gap, repetition)
    } else if (cell !== undefined) {
      if (Number.isNaN(cell)) scratch.setBigInt64(0, -1n)
      else scratch.setFloat64(0, Number(cell))
      this.#addScratch(row)
    }
  }

  /** Adds the hash that a row has in `other`. */
  addHash(row: number, other: RowHashes): void {
    this.#add(row, other.#lanes[2 * row])
    this.#add(row, other.#lanes[2 * row + 1])
  }

  /** Adds a row's hash to the two lanes of `sums` at `at`, or takes it away. */
  addTo(sums: Int32Array, at: number, row: number, sign: 1 | -1): void {
    sums[2 * at] += sign * this.#lanes[2 * row]
    sums[2 * at + 1] += sign * this.#lanes[2 * row + 1]
  }

  bucketOf(row: number, buckets: number): number {
    return (this.#lanes[2 * row] >>> 0) % buckets
  }

  keyOf(row: number): string {
    return `${this.#lanes[2 * row]},${this.#lanes[2 * row + 1]}`
  }

  #addScratch(row: number): void {
    this.#add(row, scratch.getInt32(0))
    this.#add(row, scratch.getInt32(4))
  }

  #add(row: number, word: number): void {
    const lanes = this.#lanes
    const first = avalanche(lanes[2 * row] ^ word)
    const second = avalanche((lanes[2 * row + 1] + first + 0x9e3779b9) | 0)
    lanes[2 * row] = second
    lanes[2 * row + 1] = first
  }
}
