// Decimal numbers as text, and whether a binary float can stand for one.

/** The number `digits` times ten to the `exponent`. The digits have no zero at either end, so zero has none. */
export interface Digits {
  isNegative: boolean
  digits: string
  exponent: number
}

const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,9}))?$/i
/** The most that `toExponential` gives. */
const MAX_DIGITS = 100

export function digitsOf(text: string): Digits | undefined {
  const [, sign, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? []
  const all = whole + fraction
  if (all === '') return undefined
  let [start, end] = [0, all.length]
  while (all[start] === '0') start++
  while (end > start && all[end - 1] === '0') end--
  return { isNegative: sign === '-', digits: all.slice(start, end), exponent: Number(exponent) + whole.length - end }
}

/** Reads NaN and the infinities, as Java, Python and Spark's options spell them. */
export function specialFloat(text: string): number | undefined {
  if (/^[+-]?nan$/i.test(text)) return Number.NaN
  if (!/^[+-]?inf(inity)?$/i.test(text)) return undefined
  return text[0] === '-' ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY
}

/** Returns by how much the text's size is above the value's, in units of the text's last digit. */
function excess({ digits, exponent }: Digits, value: number, extraDigits: number): number {
  const places = Math.min(digits.length + extraDigits, MAX_DIGITS)
  const [mantissa, power] = Math.abs(value).toExponential(places).split('e')
  const valueExponent = Number(power) - places
  const least = Math.min(exponent, valueExponent)
  const scaled = (text: string, from: number): bigint => BigInt(text + '0'.repeat(from - least))
  return (
    Number(scaled(digits, exponent) - scaled(mantissa.replace('.', ''), valueExponent)) / Number(scaled('1', exponent))
  )
}

/** Tells whether a double lies halfway between two floats, where rounding twice may pick the wrong one. */
export function isHalfway(double: number): boolean {
  const other = 2 * double - Math.fround(double)
  return other !== double && Math.fround(other) === other
}

/**
 * Returns the nearest float or double, if that is less than one unit of the text's last digit away. So 0.1 is a float,
 * as is whatever a program prints for one, and 16777217 is not. The number must be within the type's range.
 */
export function nearestFloat(text: string, number: Digits, kind: 'float' | 'double'): number | undefined {
  const double = Number(text)
  let value = kind === 'float' ? Math.fround(double) : double
  if (value === 0) return value
  if (kind === 'float' && isHalfway(double)) {
    const side = Math.sign(excess(number, double, MAX_DIGITS))
    if (side === Math.sign(Math.abs(double) - Math.abs(value))) value = 2 * double - value
  }
  return Math.abs(excess(number, value, 4)) < 1 ? value : undefined
}
