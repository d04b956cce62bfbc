// Small files that stand for enormous ones.
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { int, record } from '../../shared/avro/codecs.ts'
import { blockCompressor } from '../../shared/avro/compression.ts'
import { readAvroFile } from '../../shared/avro/container.ts'
import { metadataText } from '../../shared/base/metadata-text.ts'
import { parseFilter } from '../../shared/iceberg/filter/parse.ts'
import { parseMetadata } from '../../shared/iceberg/metadata/table-metadata.ts'
import { compactTable } from '../../shared/maintenance/compaction/run.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { avroFile, COMPRESS, convertAvro } from './avro-parts.ts'

const MIB = 1024 * 1024
const recordOf = (name, ...types) => ({
  type: 'record',
  name,
  fields: types.map((type, i) => ({ name: `f${i}`, type })),
})
const ONE_INT = recordOf('r', 'int')
const readManifest = (parts) => readAvroFile('/m.avro', avroFile(parts), record('r', { value: [0, 'f0', int] }))
const repeated = (bytes, times) => Buffer.concat(range(0, times).map(() => bytes))

/** A frame of unstated size, with each block a run of zeros. */
function zstdZeros(blocks, { windowLog = 21, blockBytes = 128 * 1024 } = {}) {
  const block = (isLast) => Buffer.from(Uint32Array.of((blockBytes << 3) | 2 | isLast).buffer)
  return Buffer.concat([
    Buffer.of(0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3),
    repeated(block(0), blocks - 1),
    block(1),
  ])
}

test.each(Object.keys(COMPRESS))('a %s block gets no more room than is left', async (codec) => {
  const { decompressUpTo } = await blockCompressor(codec)
  const block = Buffer.from(COMPRESS[codec](Buffer.alloc(MIB)))
  expect(decompressUpTo(block, MIB)).toHaveLength(MIB)
  expect(decompressUpTo(block, MIB - 1)).toBeUndefined()
})

test.each([
  ['that expands too far', zstdZeros(100_000)],
  ['whose window is too wide', zstdZeros(1000, { windowLog: 30, blockBytes: 1 })],
])('a zstd block %s', async (_, block) => {
  await expect(readManifest({ schema: ONE_INT, codec: 'zstandard', blocks: [[1, block]] })).rejects.toThrow(
    "/m.avro: the file passes firn's limit of 512 MB",
  )
})

test('a short zstd block may ask for any window', async () => {
  const blocks = range(0, 100).map(() => [2, zstdZeros(1, { windowLog: 30, blockBytes: 2 })])
  expect(await readManifest({ schema: ONE_INT, codec: 'zstandard', blocks })).toEqual(Array(200).fill({ value: 0 }))
})

test("a manifest's blocks count together, and so do its records", async () => {
  const padded = recordOf('r', 'int', { type: 'fixed', name: 'padding', size: MIB - 1 })
  const blocks = [zstdZeros(8), zstdZeros(4090)].map((block) => [1, block])
  await expect(readManifest({ schema: padded, codec: 'zstandard', blocks })).rejects.toThrow('limit of 512 MB')
  await expect(
    readManifest({ schema: ONE_INT, codec: 'zstandard', blocks: [[3 * MIB, zstdZeros(24)]] }),
  ).rejects.toThrow('limit of 2,000,000 records')
})

const chain = (levels, uses) =>
  range(0, levels).map((i) => recordOf(`t${i}`, ...Array(uses).fill(i ? `t${i - 1}` : 'int')))

test.each([
  ['nested too deep', [range(0, 200).reduce((items) => ({ type: 'array', items }), 'int')], 'more than 100 deep'],
  ['nested too deep by names', chain(200, 1), 'more than 100 deep'],
  ['that doubles at each level', chain(60, 2), 'more than 200000 types'],
  ['with items that take no bytes', [{ type: 'array', items: recordOf('e', 'null') }], 'an array of nothing'],
])('an Avro schema %s', async (_, types, problem) => {
  const schema = recordOf('r', 'int', ...types)
  await expect(readManifest({ schema })).rejects.toThrow(problem)
  await expect(convertAvro(avroFile({ schema }))).rejects.toThrow(problem)
})

test('metadata that expands too far, or is nested too deep', () => {
  expect(() => metadataText('/v1.metadata.json', repeated(gzipSync(Buffer.alloc(MIB)), 600))).toThrow(
    "/v1.metadata.json: the file passes firn's limit of 500 MB",
  )
  expect(() => parseMetadata(`{"a\\"":${'['.repeat(1e6)}`, '/v1.metadata.json')).toThrow('nested more than 400 deep')
})

test.each([
  ['too long', `id IN (${'1,'.repeat(200_000)}1)`, 'at most 262144 characters'],
  ['nested too deep', `${'('.repeat(50_000)}a`, 'at most 100 levels'],
  ['negated without end', `a ${'NOT '.repeat(20_000)}`, 'needs a comparison'],
  ['with a number that goes on and on', `a = ${'1'.repeat(200_000)}x`, 'needs a literal'],
])('a filter %s', (_, filter, problem) => {
  expect(() => parseFilter(filter)).toThrow(problem)
})

test.each([
  ['rows', { recordCount: 2 ** 45 }, {}, 'rows with deletes'],
  ['bytes of a deletion vector', {}, { contentSize: 2 ** 40 }, '512 MB for a deletion vector'],
])('a manifest entry that claims too many %s', async (_, ofData, ofVector, problem) => {
  const table = await TestTable.create({ formatVersion: 3 })
  const data = { ...(await table.dataFile(rowsWith([1, 2]))), ...ofData }
  await table.commit([data, { ...(await table.deletionVectors([data, [0]]))[0], ...ofVector }])
  await expect(compactTable(table.ports, { table: table.name, rewriteAll: true })).rejects.toThrow(problem)
})
