// A field's annotation has two spellings: the logical type, and the converted type that older readers know.
import { FormatError } from '../../base/bytes.ts'
import type { EdgeAlgorithm, LogicalType, TimeUnit } from '../schema.ts'
import type { ThriftReader, ThriftWriter } from './thrift.ts'

/** A logical type, or a description of an annotation that we cannot express. */
export type Annotation = LogicalType | string

const TAGS = {
  STRING: 1,
  MAP: 2,
  LIST: 3,
  ENUM: 4,
  DECIMAL: 5,
  DATE: 6,
  TIME: 7,
  TIMESTAMP: 8,
  INTEGER: 10,
  NULL: 11,
  JSON: 12,
  BSON: 13,
  UUID: 14,
  FLOAT16: 15,
  VARIANT: 16,
  GEOMETRY: 17,
  GEOGRAPHY: 18,
} as const satisfies Record<LogicalType['type'], number>
const TYPES_BY_TAG = new Map<number, LogicalType['type']>(
  (Object.keys(TAGS) as LogicalType['type'][]).map((type) => [TAGS[type], type]),
)
const FOREIGN_TAGS: Record<number, string> = { 19: 'FILE' }
const UNITS: readonly TimeUnit[] = ['MILLIS', 'MICROS', 'NANOS']
const ALGORITHMS: readonly EdgeAlgorithm[] = ['SPHERICAL', 'VINCENTY', 'THOMAS', 'ANDOYER', 'KARNEY']
const DEFAULT_CRS = 'OGC:CRS84'
const VARIANT_VERSION = 1

const CONVERTED_MAP_KEY_VALUE = 2
const CONVERTED_DECIMAL = 5

/** By their numbers in the format. */
const CONVERTED_TYPES: readonly (Annotation | undefined)[] = [
  { type: 'STRING' },
  { type: 'MAP' },
  undefined,
  { type: 'LIST' },
  { type: 'ENUM' },
  undefined,
  { type: 'DATE' },
  { type: 'TIME', unit: 'MILLIS', isAdjustedToUTC: true },
  { type: 'TIME', unit: 'MICROS', isAdjustedToUTC: true },
  { type: 'TIMESTAMP', unit: 'MILLIS', isAdjustedToUTC: true },
  { type: 'TIMESTAMP', unit: 'MICROS', isAdjustedToUTC: true },
  ...[false, true].flatMap((isSigned) =>
    [8, 16, 32, 64].map((bitWidth): LogicalType => ({ type: 'INTEGER', bitWidth, isSigned })),
  ),
  { type: 'JSON' },
  { type: 'BSON' },
  'INTERVAL',
]

/** Describes a logical type. Equal types, and only they, have equal descriptions. */
export function describeLogicalType(logical: LogicalType): string {
  switch (logical.type) {
    case 'DECIMAL':
      return `DECIMAL(${logical.precision}, ${logical.scale})`
    case 'TIME':
    case 'TIMESTAMP':
      return `${logical.type}(${logical.unit}, ${logical.isAdjustedToUTC ? 'UTC' : 'local'})`
    case 'INTEGER':
      return `INTEGER(${logical.bitWidth}, ${logical.isSigned ? 'signed' : 'unsigned'})`
    case 'GEOMETRY':
      return `GEOMETRY(${logical.crs ?? DEFAULT_CRS})`
    case 'GEOGRAPHY':
      return `GEOGRAPHY(${logical.crs ?? DEFAULT_CRS}, ${logical.algorithm ?? ALGORITHMS[0]})`
    default:
      return logical.type
  }
}

export function fromConvertedType(
  converted: number,
  field: { precision: number; scale: number; isRepeated: boolean },
): Annotation | undefined {
  if (converted === CONVERTED_DECIMAL) return { type: 'DECIMAL', precision: field.precision, scale: field.scale }
  // It belongs on a map's repeated group, where it adds nothing. Some writers put it on the map itself.
  if (converted === CONVERTED_MAP_KEY_VALUE) return field.isRepeated ? undefined : { type: 'MAP' }
  return CONVERTED_TYPES[converted] ?? `converted type ${converted}`
}

export function toConvertedType(logical: LogicalType): number | undefined {
  if (logical.type === 'DECIMAL') return CONVERTED_DECIMAL
  // The format asks that local times carry the converted type as well.
  const wanted = describeLogicalType('unit' in logical ? { ...logical, isAdjustedToUTC: true } : logical)
  const converted = CONVERTED_TYPES.findIndex(
    (type) => typeof type === 'object' && describeLogicalType(type) === wanted,
  )
  return converted < 0 ? undefined : converted
}

export function readLogicalType(reader: ThriftReader): Annotation | undefined {
  let annotation: Annotation | undefined
  for (let tag = reader.firstField(); tag; tag = reader.nextField(tag)) annotation = readMember(reader, tag)
  return annotation
}

function readMember(reader: ThriftReader, tag: number): Annotation {
  const type = TYPES_BY_TAG.get(tag)
  const int = () => reader.int()
  const bool = () => reader.bool()
  switch (type) {
    case 'DECIMAL': {
      const [scale, precision] = readPair(reader, int, int)
      return { type, precision, scale }
    }
    case 'TIME':
    case 'TIMESTAMP': {
      const [isAdjustedToUTC, unitTag] = readPair(reader, bool, () => reader.unionTag())
      const unit = UNITS[unitTag - 1]
      return unit ? { type, unit, isAdjustedToUTC } : `${type} in unit ${unitTag}`
    }
    case 'INTEGER': {
      const [bitWidth, isSigned] = readPair(reader, int, bool)
      return { type, bitWidth, isSigned }
    }
    case 'VARIANT': {
      const [version = VARIANT_VERSION] = readOptionalPair(reader, int, () => reader.skip())
      return version === VARIANT_VERSION ? { type } : `VARIANT of version ${version}`
    }
    case 'GEOMETRY':
    case 'GEOGRAPHY': {
      const [crs, number = 0] = readOptionalPair(reader, () => reader.string(), int)
      if (type === 'GEOMETRY') return { type, crs }
      return ALGORITHMS[number] ? { type, crs, algorithm: ALGORITHMS[number] } : `${type} with algorithm ${number}`
    }
    default:
      reader.skip()
      return type ? { type } : (FOREIGN_TAGS[tag] ?? `logical type ${tag}`)
  }
}

function readOptionalPair<A, B>(reader: ThriftReader, readFirst: () => A, readSecond: () => B): [A?, B?] {
  let first: A | undefined
  let second: B | undefined
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) first = readFirst()
    else if (id === 2) second = readSecond()
    else reader.skip()
  }
  return [first, second]
}

function readPair<A, B>(reader: ThriftReader, readFirst: () => A, readSecond: () => B): [A, B] {
  const [first, second] = readOptionalPair(reader, readFirst, readSecond)
  if (first === undefined || second === undefined) throw new FormatError('a logical type lacks a parameter')
  return [first, second]
}

export function writeLogicalType(writer: ThriftWriter, logical: LogicalType): void {
  writer.struct(TAGS[logical.type], () => {
    if (logical.type === 'DECIMAL') {
      writer.i32(1, logical.scale)
      writer.i32(2, logical.precision)
    } else if (logical.type === 'INTEGER') {
      writer.i8(1, logical.bitWidth)
      writer.bool(2, logical.isSigned)
    } else if ('unit' in logical) {
      writer.bool(1, logical.isAdjustedToUTC)
      writer.struct(2, () => writer.struct(UNITS.indexOf(logical.unit) + 1))
    } else if (logical.type === 'VARIANT') writer.i8(1, VARIANT_VERSION)
    else if (logical.type === 'GEOMETRY' || logical.type === 'GEOGRAPHY') {
      writer.binary(1, logical.crs)
      if ('algorithm' in logical && logical.algorithm) writer.i32(2, ALGORITHMS.indexOf(logical.algorithm))
    }
  })
}
