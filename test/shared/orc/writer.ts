// Writes ORC files for tests, from rows as rows.ts reads them. A type is `{ kind, name, children, precision, scale,
// attributes }`. The `edit` hooks get each footer as `{ fieldNumber: value }`.
import { compressorFor } from '../../../shared/compression/codecs.ts'
import { TYPE_KINDS } from '../../../shared/orc/types.ts'
import { bitRuns, byteRuns, integerRuns, protobuf, varint, zigzag } from './encoders.ts'

export const CODECS = { UNCOMPRESSED: 0, DEFLATE: 1, SNAPPY: 2, LZ4_RAW: 4, ZSTD: 5, BROTLI: 6 }
const [PRESENT, DATA, LENGTH, DICTIONARY, SECONDARY] = [0, 1, 2, 3, 5]
const EPOCH = 1_420_070_400n
const SECOND = 1_000_000_000n

export const struct = (fields) => ({
  kind: 'struct',
  children: Object.entries(fields).map(([name, type]) => ({
    name,
    ...(typeof type === 'string' ? { kind: type } : type),
  })),
})

/** Returns a function that gives the same numbers below its argument for the same seed. */
export function picker(seed) {
  let state = seed
  return (count) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor((state / 2 ** 32) * count)
  }
}

/** Lists each type with its entries, in the order of their ids. */
function shred(type, entries) {
  const values = entries.filter((value) => value !== null)
  const of = (child, place) => {
    if (type.kind === 'struct') return values.map((value) => value[child.name])
    return values.flat().map((item) => (type.kind === 'map' ? item[place] : item))
  }
  const below = (type.children ?? []).map((child, place) => shred(child, of(child, place)))
  return [{ type, entries, values, sizes: below.map(({ length }) => length) }, ...below.flat()]
}

const bytesOf = (type, value) => Buffer.from(value, type.kind === 'binary' ? 'hex' : 'utf8')
const isText = ({ kind }) => ['string', 'varchar', 'char', 'binary'].includes(kind)

function storedTime(time) {
  let nanos = ((time % SECOND) + SECOND) % SECOND
  const seconds = (time - nanos) / SECOND
  const stored = seconds - EPOCH + (seconds < 0n && nanos >= 1_000_000n ? 1n : 0n)
  if (nanos === 0n || nanos % 100n !== 0n) return [stored, nanos << 3n]
  let zeros = 1n
  for (nanos /= 100n; nanos % 10n === 0n && zeros < 7n; nanos /= 10n) zeros++
  return [stored, (nanos << 3n) | zeros]
}

/** A decimal is its unscaled digits, or `[digits, scale]` to store just so. */
function storedDecimal(value, { scale }, pick) {
  if (Array.isArray(value)) return value
  if (pick(9) === 0 && scale <= 36 && value < 10n ** 36n && value > -(10n ** 36n)) return [value * 100n, scale + 2]
  return value % 10n === 0n && scale > 0 && pick(20)
    ? storedDecimal(value / 10n, { scale: scale - 1 }, pick)
    : [value, scale]
}

function encode({ type, values }, { version, dictionary }, pick) {
  const integers = (numbers, isSigned) => integerRuns(numbers, { version, isSigned }, pick)
  if (isText(type)) {
    const isShared = dictionary && type.kind !== 'binary'
    const distinct = isShared ? [...new Set(values)] : values
    const strings = distinct.map((value) => bytesOf(type, value))
    const [lengths, bytes] = [integers(strings.map(({ length }) => length)), Buffer.concat(strings)]
    if (!isShared) return { [DATA]: bytes, [LENGTH]: lengths }
    const indexes = integers(values.map((value) => distinct.indexOf(value)))
    return { [DATA]: indexes, [LENGTH]: lengths, [DICTIONARY]: bytes, size: distinct.length }
  }
  switch (type.kind) {
    case 'struct':
    case 'union':
      return {}
    case 'list':
    case 'map':
      return { [LENGTH]: integers(values.map(({ length }) => length)) }
    case 'boolean':
      return { [DATA]: bitRuns(values, pick) }
    case 'byte':
      return {
        [DATA]: byteRuns(
          values.map((value) => value & 255),
          pick,
        ),
      }
    case 'float':
    case 'double':
      return { [DATA]: new Uint8Array((type.kind === 'float' ? Float32Array : Float64Array).from(values).buffer) }
    case 'decimal': {
      const stored = values.map((value) => storedDecimal(value, type, pick))
      return {
        [DATA]: stored.flatMap(([digits]) => varint(zigzag(digits))),
        [SECONDARY]: integers(
          stored.map(([, scale]) => scale),
          true,
        ),
      }
    }
    case 'timestamp':
    case 'instant': {
      const stored = values.map(storedTime)
      return {
        [DATA]: integers(
          stored.map(([seconds]) => seconds),
          true,
        ),
        [SECONDARY]: integers(stored.map(([, nanos]) => nanos)),
      }
    }
    default:
      return { [DATA]: integers(values, true) }
  }
}

function statisticsOf({ type, values }) {
  if (isText(type)) {
    const sum = zigzag(BigInt(values.reduce((bytes, value) => bytes + bytesOf(type, value).length, 0)))
    return type.kind === 'binary' ? { 8: { 1: sum } } : { 4: { 3: sum } }
  }
  if (!['byte', 'short', 'int', 'long'].includes(type.kind) || values.length === 0) return {}
  const sorted = values.map(BigInt).sort((a, b) => Number(a - b))
  const sum = BigInt.asIntN(
    64,
    sorted.reduce((a, b) => a + b),
  )
  return { 2: { 1: zigzag(sorted[0]), 2: zigzag(sorted.at(-1)), 3: zigzag(sum) } }
}

function typeMessage({ type, sizes }, id) {
  return {
    1: TYPE_KINDS.indexOf(type.kind),
    2: sizes.map((_, place) => sizes.slice(0, place).reduce((sum, size) => sum + size, id + 1)),
    3: type.kind === 'struct' ? type.children.map(({ name }) => name) : [],
    5: type.precision,
    6: type.scale,
    7: Object.entries(type.attributes ?? {}).map(([key, value]) => ({ 1: key, 2: String(value) })),
  }
}

/** `stripes` is a list of lists of rows. */
export async function writeOrc(schema, stripes, options = {}) {
  const { codec = 'UNCOMPRESSED', chunkBytes = 1000, version = 2, zone = 'UTC', seed = 1, edit = {} } = options
  const pick = picker(seed)
  const compressor = await compressorFor(codec)
  const compress = (content) => {
    const bytes = Buffer.from(content)
    if (codec === 'UNCOMPRESSED') return bytes
    const chunks = []
    for (let at = 0; at < bytes.length; at += chunkBytes) {
      const plain = bytes.subarray(at, at + chunkBytes)
      const packed = compressor.compress(plain)
      const chunk = packed.length < plain.length ? packed : plain
      const header = chunk.length * 2 + Number(chunk === plain)
      chunks.push(Buffer.from([header, header >> 8, header >> 16]), chunk)
    }
    return Buffer.concat(chunks)
  }
  const edited = (hook, message) => protobuf(edit[hook]?.(message) ?? message)
  const parts = [Buffer.from('ORC')]
  const size = () => parts.reduce((sum, { length }) => sum + length, 0)
  const listed = stripes.map((rows) => {
    const [offset, streams] = [size(), []]
    const encodings = shred(schema, rows).map((column, id) => {
      const { size, ...encoded } = encode(column, { version, dictionary: options.dictionary }, pick)
      if (column.values.length < column.entries.length)
        encoded[PRESENT] = bitRuns(
          column.entries.map((value) => value !== null),
          pick,
        )
      for (const [kind, bytes] of Object.entries(edit.streams?.(encoded, id) ?? encoded)) {
        parts.push(compress(bytes))
        streams.push({ 1: Number(kind), 2: id, 3: parts.at(-1).length })
      }
      return { 1: (version - 1) * 2 + Number(size !== undefined), 2: size }
    })
    const dataLength = size() - offset
    parts.push(compress(edited('stripe', { 1: streams, 2: encodings, 3: zone })))
    return { 1: offset, 2: 0, 3: dataLength, 4: parts.at(-1).length, 5: rows.length }
  })
  const columns = shred(schema, stripes.flat())
  const statistics = columns.map((column) => ({ 1: column.values.length, ...statisticsOf(column) }))
  const footer = {
    1: 3,
    2: size(),
    3: listed,
    4: columns.map(typeMessage),
    6: stripes.flat().length,
    7: statistics,
    11: 1,
  }
  parts.push(compress(edited('footer', footer)))
  const postscript = edited('postscript', {
    1: parts.at(-1).length,
    2: CODECS[codec],
    3: chunkBytes,
    4: [0, 10 + version],
    6: 9,
    8000: 'ORC',
  })
  return Buffer.concat([...parts, postscript, Buffer.from([postscript.length])])
}
