// Avro files that are too large to hold, or that decode to far more than their size.
import { createCipheriv } from 'node:crypto'
import { expect, test, vi } from 'vitest'
import { Assembler } from '../../../../shared/data/avro/assembler.ts'
import { fileInput } from '../../../../shared/data/formats.ts'
import { openParquet } from '../../../../shared/parquet/read/input-file.ts'
import { COMPRESS, avroFile as framed } from '../../../fuzz/avro-parts.ts'
import { avroFile, field, PLAIN, recordOf } from '../../../support/avro-files.ts'
import { avroType, readAvro } from '../../../support/peer-reader.ts'
import { intercept } from '../../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact } from '../../maintenance/compaction/steps.ts'

const MIB = 1024 * 1024
const TWO = { 'min-input-files': 2 }
const FIELDS = [
  { id: 1, name: 'id', required: true, type: 'int' },
  { id: 2, name: 'blob', required: false, type: 'binary' },
]
const BLOBS = recordOf('t', field('id', 1, 'int'), field('blob', 2, 'bytes'))
const noise = (id, length) =>
  createCipheriv('aes-128-ctr', Buffer.alloc(16, id), Buffer.alloc(16)).update(Buffer.alloc(length))

/** Stores a file with a block for each list of rows. */
async function blockFile(table, blocks, { schema = BLOBS, codec = 'null', header } = {}) {
  const type = avroType(schema)
  const encoded = blocks.map((rows) => [
    rows.length,
    COMPRESS[codec](Buffer.concat(rows.map((row) => type.toBuffer(row)))),
  ])
  const bytes = framed({ schema, codec, header, blocks: encoded })
  const file = await avroFile(table, schema, [], { recordCount: blocks.flat().length, size: bytes.length })
  await table.ports.store.write(file.path, bytes)
  return { ...file, bytes }
}

/** Blocks of an odd length, so that they straddle the requests. */
const noisyBlocks = (count) => range(0, count).map((id) => [{ id, blob: noise(id, MIB + 77) }])
const inputOf = (store, { path, size, recordCount: rows }) => fileInput(store, { path, size, rows, format: 'avro' })

/** Returns ports that note the length of each read of these files. */
function watching({ ports }, ...files) {
  const lengths = []
  const note = async (read, location, ...rest) => {
    const bytes = await read(location, ...rest)
    if (files.some(({ path }) => path === location)) lengths.push(bytes.length)
    return bytes
  }
  return { lengths, ports: { ...ports, store: intercept(ports.store, { read: note, readRange: note }) } }
}

test.each([
  ['merged', 'null', { verify: 'full' }],
  ['sorted', 'zstandard', { 'sort-order': 'id desc' }],
])('a large file is %s from small requests, with its deletes applied', async (_, codec, flags) => {
  const table = await TestTable.create({ fields: FIELDS })
  const file = await blockFile(table, noisyBlocks(60), { codec })
  await table.commit([file])
  const gone = [0, 59, ...range(8, 40)]
  await table.commit([await table.equalityDeleteFile([{ id: 0 }, { id: 59 }])])
  await table.commit([await table.positionDeleteFile([file, range(8, 40)])])
  const { ports, lengths } = watching(table, file)
  await compact(table, { ports, flags, rewriteAll: true })
  expect(Math.max(...lengths)).toBeLessThanOrEqual(4 * MIB)
  const rows = await table.rows()
  expect(rows.map(({ id }) => id).sort()).toEqual(
    range(0, 60)
      .filter((id) => !gone.includes(id))
      .sort(),
  )
  expect(rows.filter(({ id, blob }) => !noise(id, MIB + 77).equals(blob)).map(({ id }) => id)).toEqual([])
})

test('a small file takes one request, and an empty one is no damage', async () => {
  const table = await TestTable.create()
  const files = [[rowsWith([1, 2])], [], [[], rowsWith([3])]]
  const stored = await Promise.all(files.map((blocks) => blockFile(table, blocks, { schema: PLAIN })))
  await table.commit(stored)
  const { ports, lengths } = watching(table, ...stored)
  expect(await compact(table, { ports, flags: TWO })).toMatchObject({ filesAdded: 1, leftAlone: [] })
  expect([await table.ids(), lengths.length]).toEqual([[1, 2, 3], 3])
})

test.each(Object.keys(COMPRESS))('one %s block is cut into row groups by what it decodes to', async (codec) => {
  const table = await TestTable.create({ fields: FIELDS })
  const file = await blockFile(table, [range(0, 20).map((id) => ({ id, blob: Buffer.alloc(MIB) }))], { codec })
  const { footer } = await openParquet(await inputOf(table.ports.store, file).open())
  expect(footer.rowGroups.map(({ rows }) => rows)).toEqual([8, 8, 4])
})

test('a header may be longer than a request', async () => {
  const table = await TestTable.create({ fields: FIELDS })
  const file = await blockFile(table, noisyBlocks(2), { header: { padding: 'x'.repeat(9 * MIB) } })
  expect((await openParquet(await inputOf(table.ports.store, file).open())).rows).toBe(2)
})

const HUGE = [[{ id: 9, blob: Buffer.alloc(65 * MIB) }]]
const LONGS = recordOf(
  't',
  field('id', 1, 'int'),
  field('dropped', 3, { type: 'array', items: 'long', 'element-id': 4 }),
)

/** One record with so many zeros in its array. */
async function zerosFile(table, count) {
  const record = Buffer.concat([Buffer.of(0), avroType('int').toBuffer(count), Buffer.alloc(count + 1)])
  const bytes = framed({ schema: LONGS, blocks: [[1, record]] })
  const file = await avroFile(table, LONGS, [], { recordCount: 1, size: bytes.length })
  await table.ports.store.write(file.path, bytes)
  return file
}

test.each([
  ['a stored block', (table) => blockFile(table, HUGE), 'an Avro block passes'],
  [
    'a late block',
    (table) => blockFile(table, [...noisyBlocks(10), ...HUGE], { codec: 'deflate' }),
    'an Avro block passes',
  ],
  ['an array', (table) => zerosFile(table, 7 * MIB), 'its arrays or maps pass'],
])('a file with %s that is too large is left alone, and the others are merged', async (_, make, problem) => {
  const table = await TestTable.create({ fields: FIELDS })
  const file = await make(table)
  await table.commit([await table.dataFile([{ id: 1 }]), file, await table.dataFile([{ id: 2 }])])
  const { leftAlone } = await compact(table, { flags: TWO })
  expect(leftAlone).toEqual([{ subject: file.path, reason: `${problem} firn's limit of 64 MB in memory` }])
  const counts = (await table.dataFiles()).map(({ file }) => Number(file.record_count))
  expect(counts.sort()).toEqual([2, file.recordCount].sort())
})

test('damage at the end of a large file is an error that names it', async () => {
  const table = await TestTable.create({ fields: FIELDS })
  const { bytes, ...file } = await blockFile(table, noisyBlocks(34))
  await table.commit([file])
  const lastBlock = bytes.lastIndexOf(bytes.subarray(-16), -17) + 16
  const longer = Buffer.concat([
    bytes.subarray(0, lastBlock + 1),
    avroType('int').toBuffer(100 * MIB),
    Buffer.alloc(99),
  ])
  for (const [content, problem] of [
    [bytes.subarray(0, -20), 'it ends in the middle of a value'],
    [bytes.subarray(0, lastBlock), 'it ends after 33 of its 34 rows'],
    [longer, 'a block does not end in the sync marker'],
  ]) {
    await table.ports.store.write(file.path, content)
    await expect(compact(table, { rewriteAll: true })).rejects.toThrow(`${file.path}: the file is damaged: ${problem}`)
  }
})

test("neither a store's failure nor a change between the passes counts as damage", async () => {
  const table = await TestTable.create({ fields: FIELDS })
  const { store } = table.ports
  const file = await blockFile(table, noisyBlocks(20))
  const failure = new Error('the connection broke')
  const readRange = (read, path, offset, length) => (offset > 0 ? Promise.reject(failure) : read(path, offset, length))
  await expect(openParquet(await inputOf(intercept(store, { readRange }), file).open())).rejects.toBe(failure)

  const { bytes } = await openParquet(await inputOf(store, file).open())
  const first = await bytes.read(0, 1000)
  await bytes.read(17 * MIB, 1000)
  expect(await bytes.read(0, 1000)).toEqual(first)
  await bytes.read(17 * MIB, 1000)
  await store.write(file.path, Buffer.from(file.bytes).fill(0, 5000, 5010))
  await expect(bytes.read(0, 1000)).rejects.toThrow(`${file.path}: the file changed while it was being read`)
})

test('long cells are written as Avro a few at a time', async () => {
  const table = await TestTable.create({ fields: FIELDS, properties: { 'write.format.default': 'avro' } })
  const rows = range(0, 40).map((id) => ({ id, blob: Buffer.alloc(MIB, 1) }))
  await table.commit([await blockFile(table, [rows], { codec: 'deflate' })])
  const encode = vi.spyOn(Assembler.prototype, 'encode')
  await compact(table, { rewriteAll: true })
  expect(Math.max(...encode.mock.results.map(({ value }) => value.bytes.length))).toBeLessThanOrEqual(16 * MIB)
  encode.mockRestore()
  const [{ path }] = await table.dataFiles()
  const { records } = readAvro(await table.ports.store.read(path))
  expect(records.map(({ id, blob }) => [id, blob.equals(rows[0].blob)])).toEqual(rows.map(({ id }) => [id, true]))
})
