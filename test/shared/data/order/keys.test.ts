// The keys work on physical bytes. Their model is the code that works on JavaScript values, which the spec's vectors test.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { suits, transformValues } from '../../../../shared/data/order/transform-values.ts'
import { parquetSchema, plainValue } from '../../../../shared/data/parquet-layout.ts'
import { applyTransform, parseTransform, resultType } from '../../../../shared/iceberg/transforms.ts'
import { compareValues } from '../../../../shared/iceberg/values.ts'
import { columnsOf } from '../../../../shared/parquet/column.ts'
import { encodePart, joinParts } from '../../../../shared/parquet/sort/keys.ts'
import { sortByKeys } from '../../../../shared/parquet/sort/radix-sort.ts'
import { bytesOf } from '../../../../shared/parquet/values.ts'
import { sortOrderText } from '../../../../shared/policy/sort-order.ts'

const decimal = (precision) => [
  { kind: 'decimal', precision, scale: 2 },
  fc.oneof(fc.bigInt(-300n, 300n), fc.bigInt(1n - 10n ** BigInt(precision), 10n ** BigInt(precision) - 1n)),
]
const nearHours = (unit) => fc.tuple(fc.bigInt(-50n, 50n), fc.bigInt(-1n, 1n)).map(([h, off]) => h * 3600n * unit + off)
const long = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)
const TYPES = [
  [{ kind: 'boolean' }, fc.boolean()],
  [{ kind: 'int' }, fc.integer()],
  [{ kind: 'long' }, long],
  [{ kind: 'float' }, fc.oneof(fc.float(), fc.constantFrom(0, -0, Number.NaN))],
  [{ kind: 'double' }, fc.oneof(fc.double(), fc.constantFrom(0, -0, Number.NaN))],
  [{ kind: 'date' }, fc.integer({ min: -800_000, max: 3_000_000 })],
  [{ kind: 'time' }, fc.bigInt(0n, 86_399_999_999n)],
  [{ kind: 'timestamp' }, fc.oneof(long, nearHours(1_000_000n))],
  [{ kind: 'timestamptz_ns' }, fc.oneof(long, nearHours(1_000_000_000n))],
  [{ kind: 'string' }, fc.string({ unit: fc.constantFrom('\0', '\x01', 'a', 'é', '\uFFFD', '🧊') })],
  [{ kind: 'binary' }, fc.array(fc.constantFrom(0, 1, 0x80, 0xff)).map((bytes) => Uint8Array.from(bytes))],
  [{ kind: 'uuid' }, fc.uint8Array({ minLength: 16, maxLength: 16 })],
  [{ kind: 'fixed', length: 3 }, fc.uint8Array({ minLength: 3, maxLength: 3 })],
  decimal(9),
  decimal(18),
  decimal(38),
]
const TRANSFORMS = ['bucket[7]', 'bucket[2147483647]', 'truncate[1]', 'truncate[3]', 'truncate[1000000007]']

const columnOf = (type) => columnsOf(parquetSchema([{ id: 1, name: 'c', required: false, type }]))[0]

function valuesOf(type, cells) {
  const { width } = columnOf(type)
  const parts = cells
    .map((cell) => plainValue(type, cell))
    .map((bytes) => (width > 0 ? bytes : Buffer.concat([Buffer.from(Int32Array.of(bytes.length).buffer), bytes])))
  const offsets = new Int32Array(cells.length + 1)
  for (const [i, part] of parts.entries()) offsets[i + 1] = offsets[i] + part.length
  return { count: cells.length, width, bytes: new Uint8Array(Buffer.concat(parts)), offsets }
}

describe.each(TYPES)('%j', (type, cell) => {
  test('rows sort as their values compare, in both directions, with nulls at either end and ties in place', () => {
    for (const [seed, rows] of [1, 40, 300, 5000].entries()) {
      const cells = fc.sample(cell, { numRuns: 200, seed })
      const picks = Int32Array.from({ length: rows }, (_, row) => ((row * 7919) % 201) - 1)
      const direction = { descending: seed % 2 === 0, nullsFirst: seed < 2 }
      const part = encodePart({ values: valuesOf(type, cells), picks }, columnOf(type).order, direction)
      const compare = (a, b) =>
        a < 0 || b < 0
          ? (Number(a < 0) - Number(b < 0)) * (direction.nullsFirst ? -1 : 1)
          : compareValues(cells[a], cells[b]) * (direction.descending ? -1 : 1)
      const expected = [...picks.keys()].sort((a, b) => compare(picks[a], picks[b]))
      expect(sortByKeys(joinParts([part, part], 0, rows)).join()).toBe(expected.join())
    }
  })

  test('every transform gives the bytes of the value that Iceberg defines', () => {
    const cells = fc.sample(cell, { numRuns: 200, seed: 1 })
    for (const transform of ['identity', ...TRANSFORMS, 'year', 'month', 'day', 'hour'].map(parseTransform)) {
      if (!suits(transform, type)) continue
      const result = resultType(transform, type)
      const wrap = (value) => {
        if (result.kind === 'long') return BigInt.asIntN(64, value)
        return transform.kind === 'hour' ? value | 0 : value
      }
      const expected = cells.map((each) => wrap(applyTransform(transform, type, each)))
      const hex = (values) => Buffer.from(bytesOf(values)).toString('hex')
      expect(hex(transformValues(transform, type, valuesOf(type, cells))), JSON.stringify(transform)).toBe(
        hex(valuesOf(result, expected)),
      )
    }
  })
})

describe('a sort order as text', () => {
  const field = (column, transform, descending, nullsFirst) => ({
    column,
    transform: parseTransform(transform),
    descending,
    nullsFirst,
  })

  test('takes the spellings of Spark and Trino', () => {
    const text =
      ' a, `b, c`.d DESC,Days( ts ) asc NULLS LAST, bucket(4, id) desc nulls first, truncate("x y", 2), ZOrder(a,b) '
    expect(sortOrderText.parse(text)).toEqual([
      field('a', 'identity', false, true),
      field('b, c.d', 'identity', true, false),
      field('ts', 'day', false, false),
      field('id', 'bucket[4]', true, true),
      field('x y', 'truncate[2]', false, true),
      { zOrder: ['a', 'b'] },
    ])
  })

  test.each([
    '',
    'a,',
    'a b',
    'a,,b',
    'zorder()',
    'zorder(a) desc',
    'weeks(ts)',
    'bucket(id)',
    'bucket(0, id)',
    'days(a',
  ])('refuses "%s"', (text) => expect(sortOrderText.parse(text)).toBeUndefined())
})
