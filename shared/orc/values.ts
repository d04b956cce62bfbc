// For each kind of type, how its streams become values.
import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { decimalWidth, readDecimals } from './decimals.ts'
import { narrowed, sumOfLengths } from './integers.ts'
import { BITS, BYTES, countOnes, Runs } from './runs.ts'
import { type ColumnStreams, STREAM } from './stripe.ts'
import type { Tally } from './tally.ts'
import { decodeMoments, settleDates, settleTimestamps, type TimeRules, writerZone } from './times.ts'
import type { ColumnValues, OrcType, Strings } from './types.ts'
import { DAY_SECONDS, UTC } from './zones.ts'

const MAX_INT = 2 ** 31 - 1
/** Bounds are in milliseconds, and writers have rounded them the wrong way, twice over. */
const ROUNDING_MS = 3000
/** Where no entry of a dictionary is longer, a batch's size is not worth adding up. */
const SHORT_ENTRY_BYTES = 32

/** Reads one column's values in one stripe. Counts leave out the nulls. */
export interface ValueReader {
  read(count: number): ColumnValues
  /** For strings, no less than the bytes of the next values. For a list or map, their elements. */
  lengthOf?(count: number): number
  /** What must be at its end when the stripe is. */
  inputs: { finish(): void }[]
}

interface Source {
  type: OrcType
  streams: ColumnStreams
  tally: Tally
  rules: TimeRules
}

function booleans({ streams, tally }: Source): ValueReader {
  const data = new Runs(streams.open(STREAM.data), BITS)
  const read = (count: number): ColumnValues => {
    const values = data.next(count).slice()
    tally.addSum(countOnes(values))
    return { form: 'boolean', values }
  }
  return { read, inputs: [data] }
}

function tinyIntegers({ streams, tally }: Source): ValueReader {
  const data = new Runs(streams.open(STREAM.data), BYTES)
  const read = (count: number): ColumnValues => {
    const bytes = data.next(count)
    const values = new Int32Array(new Int8Array(bytes.buffer, bytes.byteOffset, count))
    tally.addSum(tally.addFloats(new Float64Array(values)))
    return { form: 'int', values }
  }
  return { read, inputs: [data] }
}

function integers({ type, streams, tally, rules }: Source): ValueReader {
  const data = streams.integers(STREAM.data, true)
  const max = type.kind === 'short' ? 2 ** 15 - 1 : MAX_INT
  const read = (count: number): ColumnValues => {
    const words = data.next(count)
    tally.addIntegers(words, 2)
    if (type.kind === 'long') return { form: 'long', words: words.slice() }
    const values = narrowed(words, ~max, max, 'a value is too large for its type')
    if (type.kind === 'date') settleDates(values, type, rules)
    return { form: 'int', values }
  }
  return { read, inputs: [data] }
}

function floats({ type, streams, tally }: Source): ValueReader {
  const data = streams.open(STREAM.data)
  const read = (count: number): ColumnValues => {
    const column =
      type.kind === 'float'
        ? ({ form: 'float', values: new Float32Array(data.take(count * 4).buffer) } as const)
        : ({ form: 'double', values: new Float64Array(data.take(count * 8).buffer) } as const)
    tally.addFloats(column.values)
    return column
  }
  return { read, inputs: [data] }
}

function decimals({ type, streams, tally }: Source): ValueReader {
  const [data, scales] = [streams.open(STREAM.data), streams.integers(STREAM.secondary, true)]
  const width = decimalWidth(type)
  const read = (count: number): ColumnValues => {
    const words = readDecimals(data, scales.next(count), type)
    tally.addIntegers(words, width)
    return { form: 'decimal', words, width }
  }
  return { read, inputs: [data, scales] }
}

function timestamps({ type, streams, tally, rules }: Source): ValueReader {
  // A column of nulls needs no zone.
  const zone = streams.has(STREAM.data) ? writerZone(type, streams.zone, rules) : UTC
  const [seconds, nanos] = [streams.integers(STREAM.data, true), streams.integers(STREAM.secondary, false)]
  // Bounds are on the writer's clock, by its own idea of the zone.
  tally.slack = Math.max(tally.slack, zone === UTC ? ROUNDING_MS : DAY_SECONDS * 1000)
  const read = (count: number): ColumnValues => {
    const moments = decodeMoments(seconds.next(count), nanos.next(count), zone, type, rules)
    tally.addFloats(moments.seconds)
    settleTimestamps(moments.seconds, zone, type, rules)
    return { form: 'timestamp', ...moments }
  }
  return { read, inputs: [seconds, nanos] }
}

/** Sets the offsets after `at` from lengths that are known to be sound. */
function fillOffsets(offsets: Int32Array, at: number, lengths: Int32Array): void {
  for (let i = 0, to = at, end = offsets[at]; i < lengths.length; i += 2) {
    end += lengths[i]
    offsets[++to] = end
  }
}

function directStrings({ streams, tally }: Source): ValueReader {
  const [data, lengths] = [streams.open(STREAM.data), streams.integers(STREAM.length, false)]
  const read = (count: number): ColumnValues => {
    const offsets = new Int32Array(count + 1)
    fillOffsets(offsets, 0, lengths.next(count))
    const strings = { bytes: data.take(offsets[count]), offsets }
    tally.addSum(offsets[count])
    tally.checkStrings(strings)
    return { form: 'bytes', strings, indexes: undefined }
  }
  return { read, lengthOf: (count) => sumOfLengths(lengths.peek(count)), inputs: [data, lengths] }
}

function readDictionary(streams: ColumnStreams, size: number): Strings {
  const mismatch = (): FormatError => new FormatError('its dictionary does not have the stated size')
  const [bytes, lengths] = [streams.whole(STREAM.dictionary), streams.integers(STREAM.length, false)]
  // Only one entry can be empty.
  if (size > bytes.length + 1) throw mismatch()
  streams.budget.spend(size * 4)
  const offsets = new Int32Array(size + 1)
  for (let at = 0; at < size; at += 8192) {
    const words = lengths.next(Math.min(8192, size - at))
    if (offsets[at] + sumOfLengths(words) > bytes.length) throw mismatch()
    fillOffsets(offsets, at, words)
  }
  if (offsets[size] !== bytes.length) throw mismatch()
  lengths.finish()
  return { bytes, offsets }
}

/** Returns the bytes of the entries that `words` pick, and puts their numbers in `indexes`. */
function pick({ offsets }: Strings, words: Int32Array, indexes: Int32Array): number {
  const size = offsets.length - 1
  let length = 0
  for (let i = 0; i < indexes.length; i++) {
    const index = words[2 * i]
    if (words[2 * i + 1] !== 0 || index >>> 0 >= size) throw new FormatError('a value lies outside its dictionary')
    indexes[i] = index
    length += offsets[index + 1] - offsets[index]
  }
  return length
}

function longestOf({ offsets }: Strings): number {
  let longest = 0
  for (let i = 1; i < offsets.length; i++) longest = Math.max(longest, offsets[i] - offsets[i - 1])
  return longest
}

function dictionaryStrings({ streams, tally }: Source, size: number): ValueReader {
  const strings = readDictionary(streams, size)
  tally.checkStrings(strings)
  const data = streams.integers(STREAM.data, false)
  const read = (count: number): ColumnValues => {
    const indexes = new Int32Array(count)
    tally.addSum(pick(strings, data.next(count), indexes))
    return { form: 'bytes', strings, indexes }
  }
  const longest = longestOf(strings)
  const lengthOf = (count: number): number =>
    longest <= SHORT_ENTRY_BYTES ? count * longest : pick(strings, data.peek(count), new Int32Array(count))
  return { read, lengthOf, inputs: [data] }
}

function repeated({ streams }: Source): ValueReader {
  const lengths = streams.integers(STREAM.length, false)
  const read = (count: number): ColumnValues => {
    const words = lengths.next(count)
    return {
      form: 'repeated',
      total: sumOfLengths(words),
      lengths: narrowed(words, 0, MAX_INT, 'a length is impossible'),
    }
  }
  return { read, lengthOf: (count) => sumOfLengths(lengths.peek(count)), inputs: [lengths] }
}

const structs = (): ValueReader => ({ read: () => ({ form: 'struct' }), inputs: [] })

const READERS: Record<OrcType['kind'], ((source: Source) => ValueReader) | undefined> = {
  boolean: booleans,
  byte: tinyIntegers,
  short: integers,
  int: integers,
  long: integers,
  date: integers,
  float: floats,
  double: floats,
  decimal: decimals,
  timestamp: timestamps,
  instant: timestamps,
  string: directStrings,
  varchar: directStrings,
  char: directStrings,
  binary: directStrings,
  list: repeated,
  map: repeated,
  struct: structs,
  union: undefined,
  geometry: undefined,
  geography: undefined,
}

export function readerFor({ kind, path }: OrcType): (source: Source) => ValueReader {
  const direct = READERS[kind]
  if (!direct) throw new UnsupportedError(`column ${path} is a ${kind}`)
  return (source) => {
    const size = source.streams.dictionarySize
    if (size === undefined) return direct(source)
    if (direct !== directStrings) throw new FormatError('its type cannot have a dictionary')
    return dictionaryStrings(source, size)
  }
}
