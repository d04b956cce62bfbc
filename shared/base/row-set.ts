/** Some rows of one file, by position. It takes a bit for each row of the file. */
export class RowSet {
  readonly rows: number
  /** Row `i` is bit `i % 8` of byte `i / 8`. */
  readonly bits: Uint8Array
  /** A position past the last row was given, as when the file has more rows than were thought. */
  isExceeded = false
  #count = 0

  constructor(rows: number) {
    this.rows = rows
    this.bits = new Uint8Array(Math.ceil(rows / 8))
  }

  get count(): number {
    return this.#count
  }

  has(position: number): boolean {
    return (this.bits[Math.floor(position / 8)] & (1 << (position & 7))) !== 0
  }

  /** Adds a row. A position outside the file is ignored, as readers ignore it. */
  add(position: number): void {
    if (position >= this.rows) this.isExceeded = true
    if (!(position >= 0 && position < this.rows) || this.has(position)) return
    this.bits[Math.floor(position / 8)] |= 1 << (position & 7)
    this.#count++
  }

  /** Yields the positions in ascending order. */
  *positions(): Generator<number> {
    for (let byte = 0; byte < this.bits.length; byte++) {
      for (let left = this.bits[byte]; left !== 0; left &= left - 1) yield byte * 8 + 31 - Math.clz32(left & -left)
    }
  }
}
