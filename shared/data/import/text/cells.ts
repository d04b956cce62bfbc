// Reads one value from its text, exactly or not at all.
import { FirnError } from '../../../base/errors.ts'
import { printable } from '../../../base/printable.ts'
import { plural } from '../../../base/quantities.ts'
import type { PrimitiveType } from '../../../iceberg/schema.ts'
import { formatTypeText, type TypeLimit } from '../../../iceberg/schema-text.ts'
import { parseValue } from '../../../iceberg/value-text.ts'
import type { Value } from '../../../iceberg/values.ts'
import { digitsOf, nearestFloat, specialFloat } from './numbers.ts'
import { parseDay, parseTimestamp } from './times.ts'

export interface CellOptions {
  limit?: TypeLimit
  /** The zone of a time that states none, where the column holds instants. Default: UTC. */
  timeZone?: string
}

/** A value that its column cannot hold. Whoever knows where it came from adds the place. */
export class CellError extends FirnError {
  override name = 'CellError'
}

/** Why a text is not a value of its type. */
export interface Misfit {
  cause: string
}

const SHOWN_CHARACTERS = 60
const NOT_A_NUMBER = { cause: 'it is not a plain number, such as -1234.5' }
const OUT_OF_RANGE = { cause: 'it is out of range' }
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/
/** Spark's CSV writer spells bytes as `[0A FF]`. */
const SPARK_BYTES = /^\[[0-9A-F ]*\]$/

/** Quotes a value for a message. */
export function shown(text: string): string {
  return `"${printable(text.slice(0, SHOWN_CHARACTERS))}${text.length > SHOWN_CHARACTERS ? '…' : ''}"`
}

function unscaled(text: string, scale: number, precision: number): bigint | Misfit {
  const number = digitsOf(text)
  if (!number) return NOT_A_NUMBER
  const { isNegative, digits, exponent } = number
  if (digits === '') return 0n
  if (exponent + scale < 0)
    return { cause: scale === 0 ? 'it is not a whole number' : `it has more than ${plural(scale, 'decimal place')}` }
  if (digits.length + exponent + scale > precision) return OUT_OF_RANGE
  return BigInt(`${isNegative ? '-' : ''}${digits}${'0'.repeat(exponent + scale)}`)
}

function integer(text: string, bits: number): bigint | Misfit {
  const value = unscaled(text, 0, 19)
  return typeof value === 'bigint' && BigInt.asIntN(bits, value) !== value ? OUT_OF_RANGE : value
}

function float(text: string, kind: 'float' | 'double'): number | Misfit {
  const number = digitsOf(text)
  if (!number) return specialFloat(text) ?? NOT_A_NUMBER
  const size = Math.abs(kind === 'float' ? Math.fround(Number(text)) : Number(text))
  if (size === Number.POSITIVE_INFINITY || (size === 0 && number.digits !== '')) return OUT_OF_RANGE
  const wider = kind === 'float' ? 'a double or a decimal' : 'a decimal or a string'
  return nearestFloat(text, number, kind) ?? { cause: `its last digits would change, so it needs ${wider}` }
}

function string(text: string, limit: TypeLimit | undefined): string | Misfit {
  if (/\p{Surrogate}/u.test(text)) return { cause: 'it has half of a surrogate pair, which UTF-8 cannot hold' }
  if (limit?.maxLength === undefined) return text
  let end = text.length
  while (limit.isPadded && text[end - 1] === ' ') end--
  const { length } = [...text.slice(0, end)]
  if (length > limit.maxLength) return { cause: `it has ${length} characters` }
  return limit.isPadded ? text.slice(0, end) + ' '.repeat(limit.maxLength - length) : text
}

function bytes(text: string, length?: number): Uint8Array | Misfit {
  const isBase64 = text.length % 4 === 0 && BASE64.test(text)
  const listed = SPARK_BYTES.test(text) && parseValue({ kind: 'binary' }, text.slice(1, -1).replaceAll(' ', ''))
  const value = isBase64 ? Buffer.from(text, 'base64') : listed
  if (!(value instanceof Uint8Array)) return { cause: 'it is not Base64' }
  return (length ?? value.length) === value.length ? value : { cause: `it has ${plural(value.length, 'byte')}` }
}

/** Returns the value, or why there is none. Spaces around anything but a string do not count. */
export function tryCell(type: PrimitiveType, untrimmed: string, { limit, timeZone }: CellOptions = {}): Value | Misfit {
  const text = untrimmed.trim()
  switch (type.kind) {
    case 'string':
      return string(untrimmed, limit)
    case 'boolean':
      if (/^(true|t|yes|y|1)$/i.test(text)) return true
      return /^(false|f|no|n|0)$/i.test(text) ? false : { cause: 'it is neither true nor false' }
    case 'int': {
      const value = integer(text, limit?.bits ?? 32)
      return typeof value === 'bigint' ? Number(value) : value
    }
    case 'long':
      return integer(text, 64)
    case 'decimal':
      return unscaled(text, type.scale, type.precision)
    case 'float':
    case 'double':
      return float(text, type.kind)
    case 'binary':
      return bytes(text)
    case 'fixed':
      return bytes(text, type.length)
    case 'uuid':
      return parseValue(type, text) ?? { cause: 'it is not 32 hexadecimal digits' }
    case 'time':
      return parseValue(type, text) ?? { cause: 'it is not a time such as 13:45:00.123456' }
    case 'date':
      return parseDay(text)
    default:
      return parseTimestamp(text, type.kind, timeZone)
  }
}

export function isMisfit(result: Value | Misfit): result is Misfit {
  return typeof result === 'object' && 'cause' in result
}

/** Returns the value, or throws a `CellError` that says why the type cannot hold it. */
export function parseCell(type: PrimitiveType, text: string, options: CellOptions = {}): Value {
  const result = tryCell(type, text, options)
  if (!isMisfit(result)) return result
  throw new CellError(`${shown(text)} does not fit ${options.limit?.declared ?? formatTypeText(type)}: ${result.cause}`)
}
