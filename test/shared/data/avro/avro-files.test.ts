// avsc writes the Avro inputs and reads the Avro outputs.

import fc from 'fast-check'
import { expect, test } from 'vitest'
import { loadFixture } from '../../../fixtures/load.ts'
import { avroFile, encodeAvro, field, PLAIN, recordOf } from '../../../support/avro-files.ts'
import { readAvro } from '../../../support/peer-reader.ts'
import { memoryPorts } from '../../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact } from '../../maintenance/compaction/steps.ts'
import { changesSince, damageNote } from '../../maintenance/expiry/support.ts'

const AS_AVRO = { 'write.format.default': 'avro' }

async function avroRows(table) {
  const files = await table.dataFiles()
  expect(new Set(files.map(({ file }) => file.file_format))).toEqual(new Set(['AVRO']))
  const records = await Promise.all(files.map(async ({ path }) => readAvro(await table.ports.store.read(path)).records))
  return records.flat()
}

test('Avro and Parquet data and deletes are merged into the format of the table', async () => {
  const table = await TestTable.create()
  const avro = await avroFile(table, PLAIN, [...rowsWith([0, 1, 2]), { id: 3, region: null, note: null }])
  await table.commit([avro])
  const parquet = await table.append(rowsWith([4, 5, 6]))
  const positions = recordOf('p', field('file_path', 2147483546, 'string'), field('pos', 2147483545, 'long'))
  const named = [avro, parquet].map(({ path }) => ({ file_path: path, pos: 0n }))
  await table.commit([
    await avroFile(table, positions, named, { content: 1 }),
    await avroFile(table, recordOf('e', field('id', 1, 'int')), [{ id: 1 }, { id: 5 }], {
      content: 2,
      equalityIds: [1],
    }),
  ])
  const expected = [...rowsWith([2]), { id: 3, region: null, note: null }, ...rowsWith([6])]
  await compact(table)
  expect([await table.rows(), await table.deleteFiles()]).toEqual([expected, []])

  await table.setProperties(AS_AVRO)
  await compact(table, { rewriteAll: true })
  expect(await avroRows(table)).toEqual(expected)
})

test('nested values come back as they were, through Parquet and back to Avro', async () => {
  const list = (id, element) => ({ type: 'list', 'element-id': id, 'element-required': false, element })
  const struct = {
    type: 'struct',
    fields: [
      { id: 6, name: 'n', required: false, type: 'long' },
      { id: 7, name: 'bits', required: true, type: list(8, 'boolean') },
    ],
  }
  const fields = [
    { id: 1, name: 'grid', required: false, type: list(4, list(5, struct)) },
    {
      id: 2,
      name: 'named',
      required: true,
      type: { type: 'map', 'key-id': 9, key: 'string', 'value-id': 10, 'value-required': false, value: 'double' },
    },
    {
      id: 3,
      name: 'numbered',
      required: false,
      type: { type: 'map', 'key-id': 11, key: 'int', 'value-id': 12, 'value-required': true, value: 'binary' },
    },
  ]
  const array = (id, items) => ({ type: 'array', 'element-id': id, items: ['null', items] })
  const schema = recordOf(
    't',
    field('grid', 1, [
      'null',
      array(4, array(5, recordOf('cell', field('n', 6, ['null', 'long']), field('bits', 7, array(8, 'boolean'))))),
    ]),
    field('named', 2, { type: 'map', 'key-id': 9, 'value-id': 10, values: ['null', 'double'] }),
    field('numbered', 3, [
      'null',
      {
        type: 'array',
        logicalType: 'map',
        items: recordOf('pair', field('key', 11, 'int'), field('value', 12, 'bytes')),
      },
    ]),
  )
  const maybe = (arbitrary) => fc.option(arbitrary, { freq: 4 })
  const few = (arbitrary) => fc.array(arbitrary, { maxLength: 3 })
  const cell = fc.record({
    n: maybe(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })),
    bits: few(maybe(fc.boolean())),
  })
  const row = fc.record({
    grid: maybe(few(maybe(few(maybe(cell))))),
    named: fc.dictionary(fc.constantFrom('', 'a', 'é😀'), maybe(fc.double())),
    numbered: maybe(few(fc.record({ key: fc.integer(), value: fc.uint8Array({ maxLength: 90 }).map(Buffer.from) }))),
  })
  const rows = fc.sample(row, { seed: 4, numRuns: 4500 })

  const table = await TestTable.create({ fields })
  await table.commit([
    await avroFile(table, schema, rows.slice(0, 4200)),
    await avroFile(table, schema, rows.slice(4200)),
  ])
  const flags = { verify: 'full' }
  await compact(table, { rewriteAll: true, flags })
  expect((await table.dataFiles()).map(({ file }) => file.file_format)).toEqual(['PARQUET'])
  await table.setProperties(AS_AVRO)
  await compact(table, { rewriteAll: true, flags })
  expect(await avroRows(table)).toEqual(rows)
})

test.each(['gzip', 'zstd', 'snappy', 'uncompressed'])(
  "every type of Spark's table survives Avro with %s",
  async (codec) => {
    const ports = memoryPorts()
    const table = new TestTable(ports, (await loadFixture('spark-v2', ports.store)).location)
    await compact(table)
    const before = await table.rows()
    for (const format of ['avro', 'parquet']) {
      await table.setProperties({ 'write.format.default': format, 'write.avro.compression-codec': codec })
      expect(await compact(table, { rewriteAll: true })).toMatchObject({ filesAdded: 1, leftAlone: [] })
    }
    expect(await table.rows()).toEqual(before)
  },
)

test('Avro outputs end near the target size, and compaction is idempotent', async () => {
  const table = await TestTable.create({ properties: { ...AS_AVRO, 'write.avro.compression-codec': 'uncompressed' } })
  for (const i of range(0, 10))
    await table.commit([await avroFile(table, PLAIN, rowsWith(range(i * 8000, i * 8000 + 8000)))])
  const flags = { 'target-file-size-bytes': '400KB' }
  await compact(table, { flags })
  const sizes = (await table.dataFiles()).map(({ file }) => Math.round(Number(file.file_size_in_bytes) / 409_600))
  expect(sizes).toEqual([1, 1, 1])
  expect((await avroRows(table)).map(({ id }) => id).join()).toBe(range(0, 80_000).join())
  expect((await compact(table, { flags })).outcome).toBe('nothing')
})

test('an Avro file that is cut short is named, and one with a type that Iceberg lacks is left alone', async () => {
  const table = await TestTable.create({ properties: AS_AVRO })
  await table.appendMany(4)
  const file = await avroFile(table, PLAIN, rowsWith([20, 21]))
  await table.commit([file])
  const bytes = Buffer.from(await table.ports.store.read(file.path))
  const before = await table.objects()
  for (const length of [bytes.length - 1, bytes.indexOf(Buffer.alloc(16, 7)) + 16]) {
    await table.ports.store.write(file.path, bytes.subarray(0, length))
    await expect(compact(table)).rejects.toThrow(`${file.path}: the file is damaged`)
  }
  expect(await changesSince(table, before)).toEqual({ added: [damageNote], gone: [] })
  await table.ports.store.write(
    file.path,
    encodeAvro(recordOf('t', field('id', 1, ['int', 'string'])), [{ id: 1 }, { id: 'x' }]),
  )
  expect(await compact(table)).toMatchObject({
    filesAdded: 1,
    leftAlone: [{ subject: file.path, reason: 'its field id has the Avro type union, which Iceberg does not use' }],
  })
})
