// Values as people write them: in partition paths, filters and column defaults.
import { civilDate, epochDayOf, floorDivide } from './calendar.ts'
import type { PrimitiveType } from './schema.ts'
import type { Transform } from './transforms.ts'
import type { Value } from './values.ts'

const NANOS_IN_SECOND = 1_000_000_000n
const NANOS_IN_DAY = 86_400n * NANOS_IN_SECOND

function pad(value: number | bigint, width: number): string {
  return value < 0 ? `-${pad(-value, width - 1)}` : String(value).padStart(width, '0')
}

function nanosPerUnit({ kind }: PrimitiveType): bigint {
  return kind.endsWith('_ns') ? 1n : 1000n
}

function formatDate(epochDay: number): string {
  const { year, month, day } = civilDate(epochDay)
  return `${pad(year, 4)}-${pad(month, 2)}-${pad(day, 2)}`
}

function formatTime(nanos: bigint): string {
  const seconds = nanos / NANOS_IN_SECOND
  const fraction = `.${pad(nanos % NANOS_IN_SECOND, 9)}`.replace(/\.?0+$/, '')
  return `${pad(seconds / 3600n, 2)}:${pad((seconds / 60n) % 60n, 2)}:${pad(seconds % 60n, 2)}${fraction}`
}

function formatLong(type: PrimitiveType, value: bigint): string {
  if (type.kind === 'long') return String(value)
  if (type.kind === 'decimal') {
    const digits = pad(value < 0n ? -value : value, type.scale + 1)
    const point = digits.length - type.scale
    return `${value < 0n ? '-' : ''}${digits.slice(0, point)}${type.scale > 0 ? '.' : ''}${digits.slice(point)}`
  }
  const nanos = value * nanosPerUnit(type)
  // Java's form: no zero seconds, and a fraction in groups of three digits.
  if (type.kind === 'time') {
    return formatTime(nanos)
      .replace(/:00$/, '')
      .replace(/\.(\d+)$/, (_, digits: string) => `.${digits.padEnd(digits.length > 3 ? 6 : 3, '0')}`)
  }
  const day = floorDivide(nanos, NANOS_IN_DAY)
  const zone = type.kind.startsWith('timestamptz') ? '+00:00' : ''
  return `${formatDate(Number(day))}T${formatTime(nanos - day * NANOS_IN_DAY)}${zone}`
}

function formatValue(type: PrimitiveType, value: Value): string {
  if (typeof value === 'bigint') return formatLong(type, value)
  if (value instanceof Uint8Array) {
    if (type.kind !== 'uuid') return Buffer.from(value).toString('base64')
    return Buffer.from(value)
      .toString('hex')
      .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  }
  if (typeof value !== 'number' || type.kind === 'int') return String(value)
  if (type.kind === 'date') return formatDate(value)
  if (Object.is(value, -0)) return '-0.0'
  const isExact = (digits: number): boolean => Math.fround(Number(value.toPrecision(digits))) === value
  const digits = type.kind === 'float' ? [1, 2, 3, 4, 5, 6, 7, 8, 9].find(isExact) : undefined
  return String(Number(value.toPrecision(digits))).replace(/^-?\d+$/, '$&.0')
}

/** Formats a partition value as Iceberg spells it in a path. `type` is the transform's result type. */
export function formatPartitionValue(transform: Transform, type: PrimitiveType, value: Value | undefined): string {
  if (value === undefined) return 'null'
  if (typeof value !== 'number') return formatValue(type, value)
  const split = (size: number): [number, number] => [Math.floor(value / size), ((value % size) + size) % size]
  switch (transform.kind) {
    case 'year':
      return pad(1970 + value, 4)
    case 'month': {
      const [years, month] = split(12)
      return `${pad(1970 + years, 4)}-${pad(month + 1, 2)}`
    }
    case 'hour': {
      const [day, hour] = split(24)
      return `${formatDate(day)}-${pad(hour, 2)}`
    }
    default:
      return formatValue(type, value)
  }
}

function parseUnscaled(text: string, scale: number): bigint | undefined {
  const match = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i.exec(text)
  if (!match) return undefined
  const [, sign, whole, fraction = '', exponent = '0'] = match
  if (whole + fraction === '') return undefined
  const digits = BigInt(sign + whole + fraction)
  const shift = scale - fraction.length + Number(exponent)
  if (shift >= 0) return digits * 10n ** BigInt(shift)
  const divisor = 10n ** BigInt(-shift)
  return digits % divisor === 0n ? digits / divisor : undefined
}

function parseInteger(text: string, bits: number): bigint | undefined {
  const value = parseUnscaled(text, 0)
  return value !== undefined && BigInt.asIntN(bits, value) === value ? value : undefined
}

function parseDate(text: string): number | undefined {
  const match = /^(\+?\d{4,7}|-\d{3,7})-(\d\d?)-(\d\d?)$/.exec(text)
  return match ? epochDayOf({ year: Number(match[1]), month: Number(match[2]), day: Number(match[3]) }) : undefined
}

function parseTimeNanos(text: string): bigint | undefined {
  const match = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$/.exec(text)
  if (!match) return undefined
  const [, hours, minutes, seconds = '0', fraction = ''] = match
  const whole = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)
  return BigInt(whole) * NANOS_IN_SECOND + BigInt(fraction.padEnd(9, '0'))
}

/** Parses a timestamp, which is in UTC unless it has an offset. */
function parseTimestampNanos(text: string): bigint | undefined {
  const match = /^([+-]?\d+-\d+-\d+)(?:[T ]([\d:.]+) ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?)?$/i.exec(text)
  if (!match) return undefined
  const [, date, time = '00:00', sign = '+', hours = '0', minutes = '0'] = match
  const day = parseDate(date)
  const nanos = parseTimeNanos(time)
  if (day === undefined || nanos === undefined) return undefined
  const offset = BigInt(`${sign}${Number(hours) * 3600 + Number(minutes) * 60}`)
  return BigInt(day) * NANOS_IN_DAY + nanos - offset * NANOS_IN_SECOND
}

function parseHex(text: string, size?: number): Uint8Array | undefined {
  const fits = /^([0-9a-f]{2})*$/i.test(text) && (size === undefined || text.length === size * 2)
  return fits ? Buffer.from(text, 'hex') : undefined
}

/** Parses a value, or returns undefined if the text is not exactly one of the type. Bytes are in hexadecimal. */
export function parseValue(type: PrimitiveType, untrimmed: string): Value | undefined {
  const text = untrimmed.trim()
  switch (type.kind) {
    case 'string':
      return untrimmed
    case 'boolean':
      return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined
    case 'int': {
      const value = parseInteger(text, 32)
      return value === undefined ? undefined : Number(value)
    }
    case 'long':
      return parseInteger(text, 64)
    case 'float':
    case 'double':
      if (text === '' || (Number.isNaN(Number(text)) && text !== 'NaN')) return undefined
      return type.kind === 'float' ? Math.fround(Number(text)) : Number(text)
    case 'decimal':
      return parseUnscaled(text, type.scale)
    case 'date':
      return parseDate(text)
    case 'uuid':
      return parseHex(text.replaceAll('-', ''), 16)
    case 'fixed':
      return parseHex(text, type.length)
    case 'binary':
      return parseHex(text)
    default: {
      const nanos = type.kind === 'time' ? parseTimeNanos(text) : parseTimestampNanos(text)
      const unit = nanosPerUnit(type)
      return nanos === undefined || nanos % unit !== 0n ? undefined : parseInteger(String(nanos / unit), 64)
    }
  }
}
