// What other engines depend on in a new file: its names, its codec and its bounds. hyparquet reads the footers.

import { describe, expect, test } from 'vitest'
import { RowSet } from '../../../shared/base/row-set.ts'
import { compressorFor } from '../../../shared/compression/codecs.ts'
import { writePositions } from '../../../shared/data/deletes/position-files.ts'
import { MetricMap } from '../../../shared/iceberg/manifest/metric-map.ts'
import { TestTable } from '../../support/test-table.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { footerOf, manifestEntryOf, rewritten } from './support.ts'

describe('column names', () => {
  // The spellings are those of Iceberg Java 1.12.
  const NAMES = [
    ['größe', 'größe', 'gr_xF6_xDFe'],
    ['名前', '名前', '_x540D_x524D'],
    ['1st', '_1st', '_1st'],
    ['a٣', 'a٣', 'a_x663'],
    ['a b.c', 'a_x20b_x2Ec', 'a_x20b_x2Ec'],
    ['m²', 'm_xB2', 'm_xB2'],
    ['e\u0301', 'e_x301', 'e_x301'],
    ['𠮷', '_xD842_xDFB7', '_xD842_xDFB7'],
  ]
  async function tableIn(format) {
    const fields = NAMES.map(([name], i) => ({ id: i + 1, name, required: false, type: 'int' }))
    const table = await TestTable.create({ fields, properties: { 'write.format.default': format } })
    await table.append([Object.fromEntries(NAMES.map(([name], i) => [name, i]))])
    return table
  }

  test('keep their letters and digits in Parquet', async () => {
    const { schema } = await rewritten(await tableIn('parquet'))
    expect(schema.slice(1).map(({ name }) => name)).toEqual(NAMES.map(([, inParquet]) => inParquet))
  })

  test('are ASCII in Avro, and come back from there by their ids', async () => {
    const table = await tableIn('avro')
    const before = await table.rows()
    await compact(table, { rewriteAll: true })
    const text = Buffer.from(await table.ports.store.read((await table.dataFiles())[0].path)).toString()
    for (const [, , inAvro] of NAMES) expect(text).toContain(`{"name":"${inAvro}"`)
    await table.setProperties({ 'write.format.default': 'parquet' })
    await rewritten(table)
    expect(await table.rows()).toEqual(before)
  })

  test('that release 0.1.0 escaped are read, and spelled anew', async () => {
    const field = { id: 1, name: 'gr_xF6_xDFe', required: false, type: 'int' }
    const table = await TestTable.create({ fields: [field] })
    await table.append([{ gr_xF6_xDFe: 7 }])
    await table.edit((json) => {
      json.schemas = [{ ...json.schemas[0], fields: [{ ...field, name: 'größe' }] }]
    })
    expect((await rewritten(table)).schema[1].name).toBe('größe')
    expect(await table.rows()).toEqual([{ größe: 7 }])
  })
})

const codecOf = (footer) => footer.row_groups[0].columns[0].meta_data.codec

async function fileIn(table, codec) {
  const { compress } = await compressorFor(codec)
  const parquet = { codec, compressors: { [codec]: (bytes) => compress(bytes) } }
  return table.dataFile([{ id: 1, region: 'eu', note: 'x' }], { parquet })
}

test.each([
  [['SNAPPY', 'SNAPPY', 'SNAPPY'], undefined, 'SNAPPY'],
  [['UNCOMPRESSED'], undefined, 'UNCOMPRESSED'],
  [['BROTLI', 'BROTLI'], undefined, 'BROTLI'],
  [['GZIP', 'GZIP', 'ZSTD'], undefined, 'ZSTD'],
  [['ZSTD', 'ZSTD', 'ZSTD', 'UNCOMPRESSED'], undefined, 'ZSTD'],
  [['SNAPPY', 'SNAPPY', 'SNAPPY', 'BROTLI'], undefined, 'GZIP'],
  [['ZSTD', 'UNCOMPRESSED', 'UNCOMPRESSED'], undefined, 'ZSTD'],
  [['LZ4'], undefined, 'GZIP'],
  [['SNAPPY'], 'zstd', 'ZSTD'],
])('files in %j, where the table states %s, become %s', async (inputs, stated, output) => {
  const table = await TestTable.create({ properties: { 'write.parquet.compression-codec': stated ?? 'lzo' } })
  for (const codec of inputs) await table.commit([await fileIn(table, codec)])
  expect(codecOf(await rewritten(table))).toBe(output)
})

describe('lz4', () => {
  test.each([
    ['SNAPPY', 'LZ4_RAW'],
    ['LZ4_RAW', 'LZ4_RAW'],
    ['LZ4', 'LZ4'],
  ])('after %s is %s, in data and delete files', async (input, output) => {
    const table = await TestTable.create({ properties: { 'write.parquet.compression-codec': 'lz4' } })
    const file = await fileIn(table, input)
    await table.commit([file])
    const rows = new RowSet(1)
    rows.add(0)
    const location = 's3://lake/deletes.parquet'
    await writePositions(table.ports.store, (await table.load()).properties, { location, dataFile: file.path, rows })
    expect(codecOf(await footerOf(table, location))).toBe(output)
    expect(codecOf(await rewritten(table))).toBe(output)
  })
})

describe.each([
  ['float', (bytes) => Buffer.from(bytes).readFloatLE()],
  ['double', (bytes) => Buffer.from(bytes).readDoubleLE()],
])('the bounds of a %s', (type, decode) => {
  const fields = [
    { id: 1, name: 'id', required: true, type: 'int' },
    { id: 2, name: 'x', required: false, type },
  ]
  const encode = (x) => new Uint8Array((type === 'float' ? Float32Array : Float64Array).of(x).buffer)
  const stating = (lower, upper) => ({
    lowerBounds: MetricMap.ofBounds([[2, encode(lower)]]),
    upperBounds: MetricMap.ofBounds([[2, encode(upper)]]),
  })
  async function tableOf(values, stated = {}) {
    const table = await TestTable.create({ fields })
    const rows = values.map((x, id) => ({ id, x }))
    // The writer's dictionary would make one value of the two zeros.
    for (const row of rows) await table.commit([await table.dataFile([row], { metrics: false, ...stated })])
    return table
  }
  async function boundsAfter(table, flags = {}) {
    await compact(table, { rewriteAll: true, flags })
    const { lowerBounds, upperBounds } = await manifestEntryOf(table)
    return [lowerBounds, upperBounds].map((bounds) => bounds?.get(2) && decode(bounds.get(2)))
  }

  test.each([
    { values: [0, 9.5], bounds: [0, 9.5] },
    { values: [-9.5, -0], bounds: [-9.5, -0] },
    { values: [0, -0, null], bounds: [-0, 0] },
    { values: [-0], bounds: [-0, -0] },
    { values: [0, Number.NaN], bounds: [0, undefined] },
    { values: [null], bounds: [undefined, undefined] },
  ])('are $bounds for $values, merged or sorted', async ({ values, bounds }) => {
    const table = await tableOf(values)
    expect(await boundsAfter(table, { 'sort-order': 'id' })).toEqual(bounds)
    expect(await boundsAfter(table)).toEqual(bounds)
  })

  test("are widened in the Parquet footer, as Parquet's spec asks", async () => {
    const { statistics } = (await rewritten(await tableOf([0]))).row_groups[0].columns[1].meta_data
    expect([statistics.min_value, statistics.max_value]).toEqual([-0, 0])
  })

  test("keep an input's wider zero, as PyIceberg states it", async () => {
    expect(await boundsAfter(await tableOf([0, 1], stating(-0, 1)))).toEqual([-0, 1])
    expect(await boundsAfter(await tableOf([-1, -0], stating(-1, 0)))).toEqual([-1, 0])
    expect(await boundsAfter(await tableOf([2, 3], stating(-0, 3)))).toEqual([2, 3])
  })

  test('lose a zero that was deleted', async () => {
    const table = await TestTable.create({ fields })
    const file = await table.dataFile(
      [-0, 0, 1].map((x, id) => ({ id, x })),
      stating(-0, 1),
    )
    await table.commit([file])
    await table.commit([await table.positionDeleteFile([file, [0]])])
    expect(await boundsAfter(table)).toEqual([0, 1])
  })

  test('have no upper bound of -0 where a greater value has gone, since Spark would skip the file for x >= 0', async () => {
    const table = await tableOf([-3, -0, 5])
    const five = (await table.dataFiles()).find(({ sequence }) => sequence === 3n)
    await table.commit([await table.positionDeleteFile([{ path: five.path, specId: 0, partition: [] }, [0]])])
    expect(await boundsAfter(table)).toEqual([-3, undefined])
  })

  test('come with no NaN count where every value is NaN', async () => {
    const table = await tableOf([Number.NaN])
    expect(await boundsAfter(table)).toEqual([undefined, undefined])
    expect((await manifestEntryOf(table)).nanValueCounts?.get(2)).toBeUndefined()
  })
})
