import fc from 'fast-check'
import { expect, test } from 'vitest'
import { readRows } from './rows.ts'
import { CODECS, struct, writeOrc } from './writer.ts'

const signed = (bits) =>
  fc.integer({ min: 1, max: bits }).chain((used) => fc.bigInt(-(2n ** BigInt(used - 1)), 2n ** BigInt(used - 1) - 1n))
const text = fc.oneof(fc.constantFrom('', 'firn', '雪'), fc.string({ unit: 'grapheme', maxLength: 5 }))
// Before 1970, the last second cannot be stored, and the first millisecond of any is refused.
const time = fc
  .tuple(
    fc.bigInt(-60_000_000_000n, 250_000_000_000n),
    fc.integer({ min: 0, max: 9 }),
    fc.integer({ min: 1e6, max: 1e9 - 1 }),
  )
  .filter(([seconds]) => seconds !== -1n)
  .map(([seconds, zeros, nanos]) => seconds * 10n ** 9n + BigInt(nanos - (nanos % 10 ** zeros)))

const LEAVES = {
  boolean: fc.boolean(),
  byte: signed(8).map(Number),
  short: signed(16).map(Number),
  int: signed(32).map(Number),
  date: signed(32).map(Number),
  long: signed(64),
  float: fc.float(),
  double: fc.double(),
  string: text,
  char: text,
  varchar: text,
  binary: fc.uint8Array({ maxLength: 6 }).map((bytes) => Buffer.from(bytes).toString('hex')),
  timestamp: time,
  instant: time,
}

const decimalType = fc
  .integer({ min: 1, max: 38 })
  .chain((precision) =>
    fc.record({ kind: fc.constant('decimal'), precision: fc.constant(precision), scale: fc.nat(precision) }),
  )

function typeOfDepth(depth) {
  const leaf = fc.oneof(
    { arbitrary: fc.constantFrom(...Object.keys(LEAVES)).map((kind) => ({ kind })), weight: 5 },
    decimalType,
  )
  if (depth === 0) return leaf
  const inner = typeOfDepth(depth - 1)
  const repeated = (kind, ...children) => fc.tuple(...children).map((children) => ({ kind, children }))
  return fc.oneof(
    { arbitrary: leaf, weight: 3 },
    repeated('list', inner),
    repeated('map', leaf, inner),
    structOf(inner),
  )
}

const structOf = (field) =>
  fc
    .array(field, { minLength: 1, maxLength: 4 })
    .map((types) => struct(Object.fromEntries(types.map((type, i) => [`f${i}`, type]))))

function decimalOf({ precision }) {
  return fc
    .tuple(fc.integer({ min: 1, max: precision }), fc.nat(precision))
    .chain(([digits, zeros]) =>
      fc
        .bigInt(1n - 10n ** BigInt(digits), 10n ** BigInt(digits) - 1n)
        .map((value) => value * 10n ** BigInt(Math.min(zeros, precision - digits))),
    )
}

function valuesOf(type) {
  const inner = type.children?.map((child) => fc.option(valuesOf(child)))
  if (type.kind === 'struct')
    return fc.tuple(...inner).map((values) => Object.fromEntries(values.map((value, i) => [`f${i}`, value])))
  if (inner) return fc.array(type.kind === 'list' ? inner[0] : fc.tuple(...inner), { maxLength: 3 })
  return type.kind === 'decimal' ? decimalOf(type) : LEAVES[type.kind]
}

const layout = fc.record({
  codec: fc.constantFrom(...Object.keys(CODECS)),
  chunkBytes: fc.constantFrom(7, 100, 5000),
  version: fc.constantFrom(1, 2, 2),
  dictionary: fc.boolean(),
  seed: fc.nat(),
})
const batching = fc.record({ batchRows: fc.constantFrom(1, 7, 700), batchBytes: fc.constantFrom(200, 1e6) })

test('reads any rows of any schema, in any layout and batch size', async () => {
  const table = structOf(typeOfDepth(2)).chain((schema) =>
    fc.tuple(
      fc.constant(schema),
      fc.array(fc.array(valuesOf(schema), { maxLength: 25, size: 'max' }), { maxLength: 3 }),
    ),
  )
  const property = fc.asyncProperty(table, layout, batching, async ([schema, stripes], options, batches) => {
    expect(await readRows(await writeOrc(schema, stripes, options), batches)).toEqual(stripes.flat())
  })
  await fc.assert(property, { seed: 21, numRuns: 150 })
})

test('reads runs of integers of every shape and width', async () => {
  const shapes = [
    (base) => base,
    (base, step, i) => base + step * i,
    (base, step, i) => base + step * i * i,
    (base, step, i) => base + ((i * 7919n) % 13n) + (i % 300n === 5n ? step : 0n),
    (base, step, i) => base + ((step * i * 7919n) % (step * 3n + 1n)) + (i % 37n === 5n ? step << 9n : 0n),
  ]
  const run = fc
    .tuple(fc.constantFrom(...shapes), signed(64), signed(60), fc.constantFrom(4, 40, 600))
    .map(([shape, base, step, length]) =>
      Array.from({ length }, (_, i) => ({ n: BigInt.asIntN(64, shape(base, step, BigInt(i))) })),
    )
  const property = fc.asyncProperty(fc.array(run, { minLength: 1, maxLength: 3 }), layout, async (runs, options) => {
    const file = await writeOrc(struct({ n: 'long' }), [runs.flat()], { ...options, codec: 'SNAPPY', chunkBytes: 999 })
    expect((await readRows(file, { batchRows: 100 })).map(({ n }) => n).join()).toBe(
      runs
        .flat()
        .map(({ n }) => n)
        .join(),
    )
  })
  await fc.assert(property, { seed: 21, numRuns: 200 })
})
