// Finds the type that holds all of a column's values with nothing lost. What is in doubt stays a string.
import { ByteWriter } from '../../../base/bytes.ts'
import type { PrimitiveType } from '../../../iceberg/schema.ts'
import { isMisfit, tryCell } from './cells.ts'
import { digitsOf } from './numbers.ts'
import { quickCell } from './quick-cells.ts'

const [BOOLEAN, INTEGER, FRACTION, NON_FINITE, DATE, WALL_TIME, INSTANT, TEXT] = [1, 2, 4, 8, 16, 32, 64, 128]
const NUMERIC = INTEGER | FRACTION | NON_FINITE
/** No plus sign and no leading zero, which mark a code and not a quantity. */
const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d{1,9}))?$/
/** Any offset but zero would be lost in a timestamp. */
const TIME = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z| ?UTC|\+00(?::?00)?)?)?$/
const MAX_PRECISION = 38
/** Any decimal of so many digits comes back from a double as it went in. */
const DOUBLE_DIGITS = 15

function survivesDouble(text: string): boolean {
  const back = String(Number(text))
  if (back === text) return true
  const [before, after] = [digitsOf(text), digitsOf(back)]
  // A program printed this for a double, though Java before 19 may give a digit more than is needed.
  if (/e/i.test(text) && before && before.digits.length <= 18) return !isMisfit(tryCell({ kind: 'double' }, text))
  return before?.digits === after?.digits && (before?.digits === '' || before?.exponent === after?.exponent)
}

function testFor(type: PrimitiveType): (text: string) => boolean {
  const [quick, unused] = [quickCell(type, {}), new ByteWriter()]
  return (text) => {
    unused.length = 0
    return quick(text, 0, text.length, unused) || !isMisfit(tryCell(type, text))
  }
}

const [isDate, isTimestamp] = [testFor({ kind: 'date' }), testFor({ kind: 'timestamptz' })]

function timeKind(text: string): number {
  const match = TIME.exec(text)
  if (!match) return TEXT
  if (!match[1]) return isDate(text) ? DATE : TEXT
  if (!isTimestamp(text)) return TEXT
  return match[2] ? INSTANT : WALL_TIME
}

export class Guess {
  #kinds = 0
  #wholeDigits = 0
  #scale = 0
  #fitsLong = true
  #fitsDouble = true

  get isEmpty(): boolean {
    return this.#kinds === 0
  }

  /** Adds a value that only a string can hold. */
  addOther(): void {
    this.#kinds |= TEXT
  }

  /** Adds a field of CSV. `12E3` is as likely a code as a number. */
  addCell(text: string): void {
    if (text === '' || this.#kinds & TEXT) return
    if (/^\d+e\d+$/i.test(text)) this.addOther()
    else this.addWord(text)
  }

  /** Adds a value that JSON has without quotes. */
  addWord(text: string): void {
    if (this.#kinds & TEXT) return
    const number = NUMBER.exec(text)
    if (number) this.#addNumber(number)
    else if (/^(true|false)$/i.test(text)) this.#kinds |= BOOLEAN
    else this.addString(text)
  }

  addString(text: string): void {
    if (this.#kinds & TEXT) return
    this.#kinds |= /^(NaN|-?Infinity)$/.test(text) ? NON_FINITE : timeKind(text)
  }

  merge(other: Guess): void {
    this.#kinds |= other.#kinds
    this.#wholeDigits = Math.max(this.#wholeDigits, other.#wholeDigits)
    this.#scale = Math.max(this.#scale, other.#scale)
    this.#fitsLong &&= other.#fitsLong
    this.#fitsDouble &&= other.#fitsDouble
  }

  /** Numbers get the widest type of their kind, since later files may have larger ones. */
  type(): PrimitiveType {
    const kinds = this.#kinds
    if (kinds === BOOLEAN) return { kind: 'boolean' }
    if (kinds === DATE) return { kind: 'date' }
    if (kinds === WALL_TIME) return { kind: 'timestamp' }
    if (kinds === INSTANT) return { kind: 'timestamptz' }
    if (kinds & ~NUMERIC || !(kinds & (INTEGER | FRACTION))) return { kind: 'string' }
    if (kinds === INTEGER && this.#fitsLong) return { kind: 'long' }
    if (kinds !== INTEGER && this.#fitsDouble) return { kind: 'double' }
    const isDecimal = !(kinds & NON_FINITE) && this.#wholeDigits + this.#scale <= MAX_PRECISION
    return isDecimal ? { kind: 'decimal', precision: MAX_PRECISION, scale: this.#scale } : { kind: 'string' }
  }

  #addNumber([text, whole, fraction = '', exponent]: RegExpExecArray): void {
    const isInteger = fraction === '' && exponent === undefined && text !== '-0'
    const shift = Number(exponent ?? 0)
    this.#kinds |= isInteger ? INTEGER : FRACTION
    this.#wholeDigits = Math.max(this.#wholeDigits, (whole === '0' ? 0 : whole.length) + shift)
    this.#scale = Math.max(this.#scale, fraction.length - shift)
    if (isInteger && whole.length > 18)
      this.#fitsLong &&= whole.length === 19 && BigInt.asIntN(64, BigInt(text)) === BigInt(text)
    if (whole.length + fraction.length > DOUBLE_DIGITS || shift !== 0)
      this.#fitsDouble &&= survivesDouble(text) && !(isInteger && !Number.isSafeInteger(Number(text)))
  }
}
