import { expect, test } from 'vitest'
import { readColumns } from '../../../shared/parquet/read-columns.ts'
import type { LeafNode } from '../../../shared/parquet/schema.ts'
import { cellsOf, DICTIONARY, Harness, startDuckDb, TRUSTED } from './support/harness.ts'
import { double, int, seeded } from './support/model.ts'

const duckdb = await startDuckDb()
const hex = (text: string) => Buffer.from(text, 'hex')
const bigEndian = (value: bigint, width: number) =>
  hex(
    BigInt.asUintN(width * 8, value)
      .toString(16)
      .padStart(width * 2, '0'),
  )
const leaf = (physicalType, logicalType?, typeLength?): LeafNode => ({
  name: 'x',
  fieldId: 1,
  repetition: 'OPTIONAL',
  physicalType,
  logicalType,
  typeLength,
})
const timestamp = (unit, isAdjustedToUTC = false) => leaf('INT64', { type: 'TIMESTAMP', unit, isAdjustedToUTC })
const integer = (bitWidth, isSigned) =>
  leaf(bitWidth === 64 ? 'INT64' : 'INT32', { type: 'INTEGER', bitWidth, isSigned })
const decimal = (physicalType, precision, length?, scale = 2) =>
  leaf(physicalType, { type: 'DECIMAL', precision, scale }, length)
const FIXED = 'FIXED_LEN_BYTE_ARRAY'
const [INT, LONG, INT96, BINARY] = ['INT32', 'INT64', 'INT96', 'BYTE_ARRAY'].map((type) => leaf(type))
const [DATE, STRING] = [leaf('INT32', { type: 'DATE' }), leaf('BYTE_ARRAY', { type: 'STRING' })]
const int96 = (day: string, nanos: number) =>
  Buffer.concat([int(nanos, 8), int(Date.parse(day) / 864e5 + 2_440_588, 4)])

/** Each value forty times and some nulls, in one plain file and one with a dictionary. */
async function merge(source: LeafNode, target: LeafNode, values: Buffer[]) {
  const bench = new Harness()
  const rows = Array.from({ length: 40 }, () => [...values, null].map((value) => ({ 1: value }))).flat()
  const inputs = [
    await bench.write([source], rows, { ...TRUSTED, ...DICTIONARY }),
    await bench.write([source], rows, TRUSTED),
  ]
  const result = await bench.merge([target], inputs, { pageRowLimit: rows.length, verify: 'full' })
  return { ...result, bench, inputs }
}

const CHANGED: [string, LeafNode, LeafNode, Buffer[], string[]][] = [
  ['int to long', INT, LONG, [int(-(2 ** 31), 4), int(2 ** 31 - 1, 4)], ['-2147483648', '2147483647']],
  ['INT8 to long', integer(8, true), LONG, [int(-128, 4)], ['-128']],
  ['UINT32 to long', integer(32, false), LONG, [int(2 ** 31 - 1, 4)], ['2147483647']],
  [
    'float to double',
    leaf('FLOAT'),
    leaf('DOUBLE'),
    [hex('000080ff'), hex('cdcccc3d')],
    ['-inf', '0.10000000149011612'],
  ],
  [
    'INT32 to INT64 decimals',
    decimal('INT32', 9),
    decimal('INT64', 18),
    [int(-999999999, 4), int(1, 4)],
    ['-9999999.99', '0.01'],
  ],
  [
    'INT64 to fixed decimals',
    decimal('INT64', 18),
    decimal(FIXED, 38, 16),
    [int(-(10n ** 18n) + 1n, 8), int(128, 8)],
    ['-9999999999999999.99', '1.28'],
  ],
  [
    'INT64 to INT32 decimals',
    decimal('INT64', 5),
    decimal('INT32', 5),
    [int(-99999, 8), int(0, 8)],
    ['-999.99', '0.00'],
  ],
  [
    'fixed to INT32 decimals',
    decimal(FIXED, 6, 3),
    decimal('INT32', 9),
    [bigEndian(-129n, 3), bigEndian(999999n, 3)],
    ['-1.29', '9999.99'],
  ],
  [
    'long fixed to short fixed decimals',
    decimal(FIXED, 20, 16),
    decimal(FIXED, 20, 9),
    [bigEndian(1n - 10n ** 20n, 16)],
    ['-999999999999999999.99'],
  ],
  [
    'byte-array to INT64 decimals',
    decimal('BYTE_ARRAY', 12),
    decimal('INT64', 12),
    [hex('80'), hex('0080'), bigEndian(256n, 11)],
    ['-1.28', '1.28', '2.56'],
  ],
  [
    'date to timestamp',
    DATE,
    timestamp('MICROS'),
    [int(-1, 4), int(2932896, 4)],
    ['1969-12-31 00:00:00', '9999-12-31 00:00:00'],
  ],
  [
    'date to timestamp_ns',
    DATE,
    timestamp('NANOS'),
    [int(-106000, 4), int(106751, 4)],
    ['1679-10-13 00:00:00', '2262-04-11 00:00:00'],
  ],
  [
    'milliseconds to microseconds',
    timestamp('MILLIS', true),
    timestamp('MICROS'),
    [int(-1, 8), int(253402300799999, 8)],
    ['1969-12-31 23:59:59.999', '9999-12-31 23:59:59.999'],
  ],
  [
    'microseconds to nanoseconds',
    timestamp('MICROS'),
    timestamp('NANOS'),
    [int(1750000000123457, 8)],
    ['2025-06-15 15:06:40.123457'],
  ],
  [
    'a time in milliseconds',
    leaf('INT32', { type: 'TIME', unit: 'MILLIS', isAdjustedToUTC: true }),
    leaf('INT64', { type: 'TIME', unit: 'MICROS', isAdjustedToUTC: false }),
    [int(86399999, 4)],
    ['23:59:59.999'],
  ],
  [
    'INT96 to microseconds',
    INT96,
    timestamp('MICROS', true),
    [
      int96('0001-01-01', 1000),
      int96('2025-06-15', 3600e9),
      int96('3332-12-14', 123456000),
      int96('9999-12-31', 86400e9 - 1000),
    ],
    [
      '0001-01-01 00:00:00.000001+00',
      '2025-06-15 01:00:00+00',
      '3332-12-14 00:00:00.123456+00',
      '9999-12-31 23:59:59.999999+00',
    ],
  ],
  ['INT96 to nanoseconds', INT96, timestamp('NANOS'), [int96('2025-06-15', 1)], ['2025-06-15 00:00:00.000000001']],
  ['a column of no type to string', leaf('INT32', { type: 'NULL' }), STRING, [], []],
]

const KEPT: typeof CHANGED = [
  ['a decimal that keeps its storage', decimal('INT32', 4), decimal('INT32', 9), [int(-5, 4)], ['-0.05']],
  ['INT16 to int', integer(16, true), INT, [int(-300, 4), int(300, 4)], ['-300', '300']],
  ['UINT8 to int', integer(8, false), INT, [int(255, 4)], ['255']],
  ['UINT64 to long', integer(64, false), LONG, [int(2n ** 63n - 1n, 8)], ['9223372036854775807']],
  ['bare bytes to string', BINARY, STRING, [Buffer.from('雪')], ['雪']],
  ['ENUM to string', leaf('BYTE_ARRAY', { type: 'ENUM' }), STRING, [Buffer.from('RED')], ['RED']],
  ['JSON to string', leaf('BYTE_ARRAY', { type: 'JSON' }), STRING, [Buffer.from('{}')], ['{}']],
  [
    'bare fixed to UUID',
    leaf(FIXED, undefined, 16),
    leaf(FIXED, { type: 'UUID' }, 16),
    [Buffer.alloc(16, 0xab)],
    ['abababab-abab-abab-abab-abababababab'],
  ],
  [
    'a UTC timestamp to a local one',
    timestamp('MICROS', true),
    timestamp('MICROS'),
    [int(1, 8)],
    ['1970-01-01 00:00:00.000001'],
  ],
]

// The values ascend, so that the first and the last are the bounds.
test.each([...CHANGED, ...KEPT])('%s is exact', async (name, source, target, values, expected) => {
  const { bench, outputs, skipped, pages } = await merge(source, target, values)
  expect(skipped).toEqual([])
  expect(pages.spliced > 0).toBe(KEPT.some(([kept]) => kept === name))
  const merged = duckdb.source([await bench.store.read(outputs[0].location)])
  const cells = (await duckdb.query(`SELECT x::VARCHAR FROM ${merged}`)).flat()
  expect(cells).toEqual(Array.from({ length: 80 }, () => [...expected, null]).flat())
  const [[{ pages: written }]] = await bench.chunksOf(outputs[0].location)
  const { min, max } = outputs[0].columns[0]
  const stored = written[0].entries.slice(0, values.length).map(({ value }) => new Uint8Array(value))
  expect([min, max]).toEqual([stored[0], stored.at(-1)])
})

const RANGE = "holds a value outside the range of the table's type"
test.each<[string, LeafNode, LeafNode, Buffer, string]>([
  [
    'INT96 with nanoseconds',
    INT96,
    timestamp('MICROS'),
    int96('2025-01-01', 1001),
    'holds an INT96 timestamp finer than',
  ],
  ['INT96 past the last nanosecond', INT96, timestamp('NANOS'), int96('3332-01-01', 0), RANGE],
  [
    'INT96 past the end of its day',
    INT96,
    timestamp('MICROS'),
    int96('2025-01-01', 2 ** 60),
    'holds an INT96 timestamp with no valid',
  ],
  ['a date past the last nanosecond', DATE, timestamp('NANOS'), int(106752, 4), RANGE],
  ['milliseconds that overflow', timestamp('MILLIS'), timestamp('MICROS'), int(2n ** 63n / 1000n + 1n, 8), RANGE],
  ['UINT32 with its top bit set', integer(32, false), LONG, int(2 ** 31, 4), RANGE],
  ['UINT64 with its top bit set', integer(64, false), LONG, int(-1, 8), RANGE],
  ['a decimal beyond its precision', decimal('BYTE_ARRAY', 9), decimal('INT32', 9), hex('0080000000'), RANGE],
  ['nanoseconds', timestamp('NANOS'), timestamp('MICROS'), int(1000, 8), 'is stored as INT64 TIMESTAMP(NANOS, local)'],
  ['a date for an instant', DATE, timestamp('MICROS', true), int(1, 4), 'is stored as INT32 DATE'],
  ['a date for a long', DATE, LONG, int(1, 4), 'is stored as INT32 DATE'],
  ['a long for an int', LONG, INT, int(1, 8), 'is stored as INT64, not as INT32'],
  [
    'another scale',
    decimal('INT32', 5, undefined, 1),
    decimal('INT32', 9),
    int(1, 4),
    'is stored as INT32 DECIMAL(5, 1)',
  ],
  [
    'another CRS',
    leaf('BYTE_ARRAY', { type: 'GEOMETRY', crs: 'srid:3857' }),
    leaf('BYTE_ARRAY', { type: 'GEOMETRY' }),
    hex('00'),
    'is stored as BYTE_ARRAY GEOMETRY(srid:3857)',
  ],
])('a file with %s is skipped by name', async (_, source, target, value, reason) => {
  const { inputs, outputs, skipped } = await merge(source, target, [value])
  expect(outputs).toEqual([])
  expect(skipped).toEqual(
    inputs.map(({ location }) => ({ location, reason: expect.stringContaining(`column x ${reason}`) })),
  )
  await expect(cellsOf(readColumns(inputs[0], [target]))).rejects.toThrow(
    `${inputs[0].location} cannot be read: column x ${reason}`,
  )
})

test('a value that does not fit, in the last row group, keeps all of its file out', async () => {
  const bench = new Harness()
  const rows = Array.from({ length: 50 }, (_, i) => ({ 1: int96('2025-01-01', i === 49 ? 1 : 0) }))
  const inputs = [await bench.write([INT96], rows, { groupRows: 10 }), await bench.write([INT96], rows.slice(0, 3))]
  const { outputs, skipped } = await bench.merge([timestamp('MICROS')], inputs)
  expect([outputs[0].rowCount, skipped.map(({ location }) => location)]).toEqual([3, [inputs[0].location]])
})

async function converted(source: LeafNode, target: LeafNode, values: Buffer[]) {
  const bench = new Harness()
  const input = await bench.write(
    [source],
    values.map((value) => ({ 1: value })),
  )
  return (await cellsOf(readColumns(input, [target])))[0].map((cell) => cell.toString('hex'))
}

test('scaling is exact up to the ends of 64 bits', async () => {
  const rng = seeded(1)
  const last = 2n ** 63n / 1000n
  const millis = [
    last,
    -last,
    ...Array.from({ length: 2000 }, () => (rng.bytes(8).readBigInt64LE() / 1000n) >> BigInt(rng.below(50))),
  ]
  expect(
    await converted(
      timestamp('MILLIS'),
      timestamp('MICROS'),
      millis.map((value) => int(value, 8)),
    ),
  ).toEqual(millis.map((value) => int(value * 1000n, 8).toString('hex')))
})

test('a widened float keeps its sign of zero, its smallest values and its NaN payload', async () => {
  expect(await converted(leaf('FLOAT'), leaf('DOUBLE'), ['00000080', '01000000', '0100c0ff'].map(hex))).toEqual([
    double(-0).toString('hex'),
    double(2 ** -149).toString('hex'),
    '000000200000f8ff',
  ])
})
