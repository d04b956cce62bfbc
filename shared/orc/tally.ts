// ORC has no checksums. The nearest thing is to work out a column's statistics again and compare them with the footer's.
import { FormatError, viewOf } from '../base/bytes.ts'
import { decimalWidth } from './decimals.ts'
import type { ColumnStatistics, OrcType, Strings } from './types.ts'

const WORD = 2 ** 32
/** So many words add up exactly in a double. */
const EXACT_WORDS = 2 ** 20
/** Writers cut longer strings short. */
const MAX_BOUND_BYTES = 1000

const mismatch = (what: string): FormatError =>
  new FormatError(`its values do not have the ${what} that the footer states`)

/** Writers have ordered and re-encoded other text in more than one way. */
const plainBound = (bound: ColumnStatistics['min']): Uint8Array | undefined =>
  bound instanceof Uint8Array && bound.length < MAX_BOUND_BYTES && bound.every((byte) => byte < 0x80)
    ? bound
    : undefined

/** Compares a string with a bound, of which the first `same` bytes are known to match. */
function compare(bytes: Uint8Array, start: number, end: number, bound: Uint8Array, same: number): number {
  const shared = Math.min(end - start, bound.length)
  for (let i = same; i < shared; i++) if (bytes[start + i] !== bound[i]) return bytes[start + i] - bound[i]
  return end - start - bound.length
}

/** Tells whether all strings lie within the bounds. They then begin with what the bounds share, which is quick to see. */
function areWithin({ bytes, offsets }: Strings, min: Uint8Array, max: Uint8Array): boolean {
  let same = 0
  while (same < min.length && min[same] === max[same]) same++
  same &= ~3
  const [view, prefix] = [viewOf(bytes), new Int32Array(min.slice(0, same).buffer)]
  for (let i = 1; i < offsets.length; i++) {
    const start = offsets[i - 1]
    const end = offsets[i]
    if (end - start < same) return false
    for (let word = 0; word < prefix.length; word++)
      if (view.getInt32(start + 4 * word, true) !== prefix[word]) return false
    if (compare(bytes, start, end, min, same) < 0 || compare(bytes, start, end, max, same) > 0) return false
  }
  return true
}

/** The statistics of what has been read of one column, as stored. */
export class Tally {
  values = 0
  /** How far a timestamp's stated bound may lie from the true one, in milliseconds. */
  slack = 0
  readonly #type: OrcType
  readonly #stated: ColumnStatistics
  /** Rounded beyond 53 bits. */
  #min = Number.POSITIVE_INFINITY
  #max = Number.NEGATIVE_INFINITY
  #sum = 0n
  #floatSum = 0
  /** Whether a value was NaN or infinite, after which no writer has a finite sum. */
  #hasNonFinite = false

  constructor(type: OrcType, stated: ColumnStatistics = {}) {
    this.#type = type
    this.#stated = stated
  }

  /** Adds to the exact sum, which for strings is of their bytes. */
  addSum(sum: number): void {
    this.#sum += BigInt(sum)
  }

  /** Adds integers of `width` words each. */
  addIntegers(words: Int32Array, width: 2 | 4): void {
    for (let start = 0; start < words.length; start += EXACT_WORDS) {
      const part = words.subarray(start, start + EXACT_WORDS)
      if (width === 2) this.#addLongs(part)
      else this.#addWide(part)
    }
  }

  #addLongs(words: Int32Array): void {
    let min = this.#min
    let max = this.#max
    let lows = 0
    let highs = 0
    for (let at = 0; at < words.length; at += 2) {
      const low = words[at] >>> 0
      const value = words[at + 1] * WORD + low
      lows += low
      highs += words[at + 1]
      if (value < min) min = value
      if (value > max) max = value
    }
    this.#widen(min, max)
    this.#sum += (BigInt(highs) << 32n) + BigInt(lows)
  }

  #addWide(words: Int32Array): void {
    const sums = new Float64Array(4)
    for (let at = 0; at < words.length; at += 4) {
      let value = words[at + 3]
      sums[3] += value
      for (let word = 2; word >= 0; word--) {
        sums[word] += words[at + word] >>> 0
        value = value * WORD + (words[at + word] >>> 0)
      }
      if (value < this.#min || value > this.#max) this.#widen(value, value)
    }
    this.#sum += sums.reduceRight((sum, word) => (sum << 32n) + BigInt(word), 0n)
  }

  /** Returns their sum. */
  addFloats(values: Float32Array | Float64Array): number {
    let min = this.#min
    let max = this.#max
    let sum = 0
    for (let i = 0; i < values.length; i++) {
      const value = values[i]
      sum += value
      if (value < min) min = value
      if (value > max) max = value
    }
    this.#widen(min, max)
    this.#floatSum += sum
    this.#hasNonFinite ||= !Number.isFinite(sum) && !values.every(Number.isFinite)
    return sum
  }

  #widen(min: number, max: number): void {
    this.#min = Math.min(this.#min, min)
    this.#max = Math.max(this.#max, max)
  }

  checkStrings(strings: Strings): void {
    const [min, max] = [plainBound(this.#stated.min), plainBound(this.#stated.max)]
    if (min && max && !areWithin(strings, min, max)) throw mismatch('bounds')
  }

  /** Throws unless the whole column has the stated statistics. */
  check(): void {
    const { values, min, max, sum } = this.#stated
    if (values !== undefined && values !== this.values)
      throw new FormatError(`it has ${this.values} values, and the footer states ${values}`)
    if (Number.isFinite(sum) && this.#hasNonFinite) throw mismatch('sum')
    // A NaN spoils the writers' bounds, each in its own way.
    if (Number.isNaN(this.#floatSum)) return
    if (!this.#isBound(this.#min, min)) throw mismatch('minimum')
    if (!this.#isBound(this.#max, max)) throw mismatch('maximum')
    if (sum !== undefined && !this.#isSum(sum)) throw mismatch('sum')
  }

  #isBound(found: number, stated: ColumnStatistics['min']): boolean {
    if (stated === undefined || stated instanceof Uint8Array) return true
    // Writers begin from the largest finite number, which an infinity may never replace.
    if (typeof stated === 'number') return found === stated || !Number.isFinite(found)
    const bound = Number(stated)
    if (this.slack > 0) return Math.abs(found * 1000 - bound) <= this.slack
    return Math.abs(found - bound) <= Math.abs(bound) * 2 ** -50
  }

  #isSum(stated: bigint | number): boolean {
    const largestSum = this.values * Math.max(Math.abs(this.#min), Math.abs(this.#max))
    if (typeof stated === 'number') {
      // The most that rounding can come to, in whatever order the values are added.
      const error = largestSum * this.values * Number.EPSILON
      return !Number.isFinite(largestSum * 2) || Math.abs(stated - this.#floatSum) <= error
    }
    // Writers do not notice every overflow.
    if (this.#type.kind !== 'decimal') return BigInt.asIntN(64, this.#sum) === stated
    return this.#sum === stated || largestSum > (decimalWidth(this.#type) === 2 ? 9e17 : 9e37)
  }
}
