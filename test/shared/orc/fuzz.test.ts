// Damages files at seeded places. ORC has no checksums, so some damage to a value cannot be found by any reader.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { DamagedFileError, UnsupportedError } from '../../../shared/base/errors.ts'
import { open, readRows } from './rows.ts'
import { CODECS, picker, struct, writeOrc } from './writer.ts'

const fixture = (name) => readFileSync(new URL(`../../fixtures/orc/${name}.orc`, import.meta.url))

/** Returns undefined for a clear error. Any other fails the test. */
const unlessRefused = (reading) =>
  reading.catch((error) => {
    if (!(error instanceof DamagedFileError || error instanceof UnsupportedError)) throw error
  })

async function countRows(bytes) {
  let rows = 0
  for await (const batch of (await open(bytes)).batches({ readAs: 'hive' })) rows += batch.rows
  return rows
}

function damaged(bytes, pick) {
  const copy = Buffer.from(bytes)
  // A third of the damage goes to the footers.
  const at = pick(3) ? pick(copy.length) : copy.length - 1 - pick(1200)
  const ways = [
    () => copy.fill(copy[at] ^ (1 << pick(8)), at, at + 1),
    () => copy.fill([0, 0x7f, 0x80, 0xff][pick(4)], at, Math.min(copy.length, at + 1 + pick(12))),
    () => copy.fill(0, at, Math.min(copy.length, at + 512)),
    () => Buffer.concat([copy.subarray(0, at), copy.subarray(at + 1 + pick(20))]),
    () => Buffer.concat([copy.subarray(0, at), copy.subarray(at - pick(20))]),
  ]
  return ways[pick(ways.length)]()
}

test.each(['pyarrow-none', 'pyarrow-lz4-v11', 'spark-snappy', 'trino-zstd'])(
  'gives a clear error, or every row, for any damage to %s',
  async (name) => {
    const [bytes, pick, outcomes] = [fixture(name), picker(21), []]
    for (let i = 0; i < 150; i++) outcomes.push(await unlessRefused(countRows(damaged(bytes, pick))))
    expect(outcomes.filter((rows) => rows !== undefined && rows !== 600)).toEqual([])
    expect(outcomes.filter((rows) => rows === undefined).length).toBeGreaterThan(100)
  },
)

const schema = struct({ id: 'long', level: 'int', word: 'string' })
const rows = Array.from({ length: 60 }, (_, i) => ({
  id: 2n ** 40n + BigInt(i < 30 ? i : i * i),
  level: i === 9 ? 1e6 : (i * 37) % 11,
  word: ['a', 'bb', 'ccc'][i % 3],
}))

test('refuses a file that is cut short anywhere', async () => {
  const bytes = await writeOrc(schema, [rows.slice(0, 40), rows.slice(40)], { codec: 'DEFLATE', dictionary: true })
  for (let length = 0; length < bytes.length; length++)
    await expect(readRows(bytes.subarray(0, length))).rejects.toThrow(DamagedFileError)
})

// Each miss moves a run's patches to other rows, which leaves every statistic as it was.
test.each([
  [1, 0],
  [2, 7],
])('flips each bit of a file of integers in encoding %i, and misses %i that change a row', async (version, misses) => {
  const bytes = await writeOrc(struct({ id: 'long', level: 'int' }), [rows], { version })
  const valuesOf = (read) => read.map((row) => Object.values(row).slice(0, 2)).join()
  const missed = []
  for (let bit = 0; bit < bytes.length * 8; bit++) {
    const copy = Buffer.from(bytes)
    copy[bit >> 3] ^= 1 << (bit & 7)
    const read = await unlessRefused(readRows(copy))
    if (read && valuesOf(read) !== valuesOf(rows)) missed.push(bit)
  }
  expect(missed).toHaveLength(misses)
})

test.each(Object.keys(CODECS).slice(1))('reads good files as before after damaged %s chunks', async (codec) => {
  const many = Array.from({ length: 5 }, () => rows).flat()
  const [bytes, pick] = [await writeOrc(schema, [many], { codec }), picker(7)]
  for (let i = 0; i < 100; i++) {
    const copy = Buffer.from(bytes)
    copy[pick(copy.length)] = pick(256)
    expect([undefined, many.length]).toContain(await unlessRefused(countRows(copy)))
  }
  expect(await readRows(bytes)).toEqual(many)
})
