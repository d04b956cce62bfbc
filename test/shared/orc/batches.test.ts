import { expect, test } from 'vitest'
import { StripeTooLargeError } from '../../../shared/orc/limits.ts'
import { openOrc } from '../../../shared/orc/open.ts'
import { open, readRows } from './rows.ts'
import { struct, writeOrc } from './writer.ts'

async function batchesOf(file, options) {
  const batches = []
  for await (const batch of file.batches({ readAs: 'iceberg', ...options })) batches.push(batch)
  return batches
}

test('gives the tree of types with their attributes', async () => {
  const tags = { kind: 'map', attributes: { 'iceberg.id': 7 }, children: [{ kind: 'string' }, struct({ n: 'int' })] }
  const { types } = await open(await writeOrc(struct({ id: 'long', tags }), []))
  expect(types.map(({ path }) => path)).toEqual(['', 'id', 'tags', 'tags.key', 'tags.value', 'tags.value.n'])
  expect([...types[2].attributes]).toEqual([['iceberg.id', '7']])
})

test('reads the chosen columns with their ancestors, beside one that it cannot read', async () => {
  const schema = struct({
    u: { kind: 'union', children: [] },
    s: struct({ a: 'int', b: 'int' }),
    t: struct({ c: 'int' }),
  })
  const bytes = await writeOrc(schema, [
    [
      { u: null, s: { a: 1, b: 2 }, t: { c: 3 } },
      { u: null, s: null, t: null },
    ],
  ])
  expect(await readRows(bytes, { columns: [4, 5] })).toEqual([
    { s: { b: 2 }, t: { c: 3 } },
    { s: null, t: null },
  ])
  expect(await readRows(bytes, { columns: [] })).toEqual([{}, {}])
})

test("reads Hive 0.11's decimals, which state no precision, as (38, 10)", async () => {
  const bytes = await writeOrc(struct({ d: 'decimal' }), [[{ d: [-15n, 1] }, { d: [200n, 0] }]])
  expect((await open(bytes)).types[1]).toMatchObject({ precision: 38, scale: 10 })
  expect(await readRows(bytes)).toEqual([{ d: -15n * 10n ** 9n }, { d: 2n * 10n ** 12n }])
})

test("takes each stripe's own zone, and none for an instant", async () => {
  const zones = ['UTC', 'Europe/Berlin']
  const july = BigInt(Date.UTC(2020, 6)) * 10n ** 6n
  const stripe = [{ local: july, instant: july }]
  const edit = { stripe: (footer) => ({ ...footer, 3: zones.shift() }) }
  const bytes = await writeOrc(struct({ local: 'timestamp', instant: 'instant' }), [stripe, stripe], { edit })
  // The same distance from a winter's midnight is an hour later on a summer's clock.
  expect(await readRows(bytes)).toEqual([...stripe, { local: july + 3600n * 10n ** 9n, instant: july }])
})

test.each([false, true])('keeps batches small where rows are long, with a dictionary: %s', async (dictionary) => {
  const rows = Array.from({ length: 3000 }, (_, i) => ({ words: i >= 1000 && i < 1040 ? ['x'.repeat(30_000)] : ['y'] }))
  const schema = struct({ words: { kind: 'list', children: [{ kind: 'string' }] } })
  const batches = await batchesOf(await open(await writeOrc(schema, [rows], { dictionary })), { batchBytes: 100_000 })
  const sizes = batches.map(({ columns: [, , { strings, indexes }] }) =>
    indexes ? indexes.reduce((sum, i) => sum + strings.offsets[i + 1] - strings.offsets[i], 0) : strings.bytes.length,
  )
  expect(Math.max(...sizes)).toBeLessThanOrEqual(100_000)
  expect(sizes.reduce((a, b) => a + b)).toBe(40 * 30_000 + 2960)
  expect(batches.length).toBeLessThan(50)
})

const MB = 1024 * 1024
const long = (letter, bytes) => ({ id: 1, text: letter.repeat(bytes) })
const texts = struct({ id: 'int', text: 'string' })

test('fetches one stripe at a time, and of a large one only the chosen columns', async () => {
  const bytes = await writeOrc(texts, [[long('a', 2 * MB)], [long('b', 2 * MB)]])
  let fetched = 0
  const read = async (offset, length) => {
    fetched += length
    return bytes.subarray(offset, offset + length)
  }
  const file = await openOrc('test.orc', { size: bytes.length, read })
  await batchesOf(file, { columns: [1] })
  expect(fetched).toBeLessThan(1000)
  await file.batches({ readAs: 'iceberg' }).next()
  expect(Math.round(fetched / MB)).toBe(2)
})

test('holds a chunk of a stream at a time, and refuses a stripe or dictionary that passes the budget', async () => {
  const rows = Array.from({ length: 40 }, (_, i) => long(`${i % 10}`, 100_000 + i))
  const write = (options) => writeOrc(texts, [rows], { codec: 'DEFLATE', chunkBytes: 65_536, ...options })
  expect(await readRows(await write(), { memoryBytes: MB })).toHaveLength(40)
  for (const options of [{ dictionary: true }, { codec: 'UNCOMPRESSED' }])
    await expect(readRows(await write(options), { memoryBytes: MB })).rejects.toThrow(
      'one of its stripes needs more than 1 MB of memory',
    )
  const plain = await open(await write({ codec: 'UNCOMPRESSED' }))
  expect(await batchesOf(plain, { memoryBytes: plain.memoryBytes })).not.toHaveLength(0)
})

test('counts what long runs expand to against the budget', async () => {
  const ints = { kind: 'list', children: [{ kind: 'int' }] }
  const bytes = await writeOrc(struct({ ints }), [[{ ints: Array(40_000).fill(1) }]], { codec: 'DEFLATE' })
  await expect(readRows(bytes, { memoryBytes: 100_000 })).rejects.toThrow(StripeTooLargeError)
})
