// Turns a run of ORC values into Parquet's plain form. Most numbers are already laid out so.
import { viewOf } from '../../base/bytes.ts'
import type { PrimitiveType } from '../../iceberg/schema.ts'
import type { OrcColumn, Strings } from '../../orc/types.ts'
import type { Batch } from '../../parquet/batch.ts'
import {
  InexactError,
  JULIAN_DAY_OF_1970,
  resizeDecimals,
  SECONDS_PER_DAY,
  setLong,
} from '../../parquet/value-converters.ts'
import { fixedValues, LENGTH_BYTES, SHORT_VALUE, type Values } from '../../parquet/values.ts'

type LeafValues = Pick<Batch, 'values' | 'indexes'>

const SPACE = 0x20
const INT96_BYTES = 12
const WORD_BYTES = 4

/** A writer knows a dictionary by its identity, so each is converted once. */
const dictionaries = new WeakMap<Strings, Values>()

function plain({ buffer, byteOffset, byteLength }: ArrayBufferView, width: number): Values {
  return fixedValues(new Uint8Array(buffer, byteOffset, byteLength), width)
}

/** Copies all the strings to the end of their new memory, and then moves each down to behind its length. */
function withLengths({ bytes, offsets }: Strings): Values {
  const count = offsets.length - 1
  const length = count * LENGTH_BYTES + offsets[count] - offsets[0]
  // A short string is moved in whole words. The gap keeps its last word off the strings that are still to move.
  const prefixed = new Uint8Array(length + 2 * WORD_BYTES)
  const shift = count * LENGTH_BYTES + WORD_BYTES - offsets[0]
  prefixed.set(bytes.subarray(offsets[0], offsets[count]), offsets[0] + shift)
  const view = viewOf(prefixed)
  const ends = new Int32Array(count + 1)
  for (let i = 0; i < count; i++) {
    const from = offsets[i] + shift
    const size = offsets[i + 1] - offsets[i]
    const to = ends[i] + LENGTH_BYTES
    view.setInt32(ends[i], size, true)
    if (size > SHORT_VALUE) prefixed.copyWithin(to, from, from + size)
    else for (let at = 0; at < size; at += WORD_BYTES) view.setInt32(to + at, view.getInt32(from + at, true), true)
    ends[i + 1] = to + size
  }
  return { count, width: 0, bytes: prefixed.subarray(0, length), offsets: ends }
}

/** ORC has no type of a fixed length, and checks none. */
function ofWidth({ bytes, offsets }: Strings, width: number): Values {
  for (let i = 1; i < offsets.length; i++) {
    const length = offsets[i] - offsets[i - 1]
    if (length !== width) throw new InexactError(`holds a value of ${length} bytes, where its type has ${width}`)
  }
  return fixedValues(bytes.subarray(offsets[0], offsets[offsets.length - 1]), width)
}

function timestamps(seconds: Float64Array, nanos: Int32Array, perSecond: number): Values {
  const counted = fixedValues(new Uint8Array(seconds.length * 8), 8)
  const target = viewOf(counted.bytes)
  const nanosPerUnit = 1e9 / perSecond
  for (let i = 0; i < seconds.length; i++) {
    const units = nanos[i] / nanosPerUnit
    if (!Number.isInteger(units)) throw new InexactError('holds a timestamp that is finer than a microsecond')
    setLong(target, i, (Math.imul(seconds[i], perSecond) + units) | 0, seconds[i] * perSecond + units)
  }
  return counted
}

function int96(seconds: Float64Array, nanos: Int32Array): Values {
  const values = fixedValues(new Uint8Array(seconds.length * INT96_BYTES), INT96_BYTES)
  const target = viewOf(values.bytes)
  for (let i = 0, at = 0; i < seconds.length; i++, at += INT96_BYTES) {
    const day = Math.floor(seconds[i] / SECONDS_PER_DAY)
    if (Math.abs(day) > 2 ** 30) throw new InexactError('holds a timestamp that is millions of years away')
    const ofDay = (seconds[i] - day * SECONDS_PER_DAY) * 1e9 + nanos[i]
    target.setInt32(at, ofDay | 0, true)
    target.setInt32(at + 4, Math.floor(ofDay / 2 ** 32), true)
    target.setInt32(at + 8, day + JULIAN_DAY_OF_1970, true)
  }
  return values
}

export function hasTrailingSpace({ bytes, offsets }: Strings): boolean {
  return offsets.some((end, i) => i > 0 && end > offsets[i - 1] && bytes[end - 1] === SPACE)
}

/** Converts a leaf's values to `type`, whose plain values have `width` bytes. Throws `InexactError` where one does not fit. */
export function leafValues(column: OrcColumn, type: PrimitiveType, width: number): LeafValues {
  const direct = (values: Values): LeafValues => ({ values, indexes: undefined })
  switch (column.form) {
    case 'boolean':
    case 'int':
    case 'float':
    case 'double':
      return direct(plain(column.values, width))
    case 'long':
      return direct(plain(column.words, width))
    case 'decimal': {
      const stored = plain(column.words, column.width * 4)
      const isInteger = type.kind === 'decimal' && type.precision <= 18
      return direct(isInteger && stored.width === width ? stored : resizeDecimals(stored, true, width, isInteger))
    }
    case 'timestamp':
      if (width === INT96_BYTES) return direct(int96(column.seconds, column.nanos))
      return direct(timestamps(column.seconds, column.nanos, type.kind.endsWith('_ns') ? 1e9 : 1e6))
    case 'bytes': {
      const { strings, indexes } = column
      const values = dictionaries.get(strings) ?? (width > 0 ? ofWidth(strings, width) : withLengths(strings))
      if (indexes) dictionaries.set(strings, values)
      return { values, indexes }
    }
    default:
      throw new TypeError(`a ${column.form} column has no values of its own`)
  }
}
