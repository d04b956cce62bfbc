// Tables with a past: evolved schemas, imported files, and metadata as other writers leave it.
import { crc32 } from 'node:zlib'
import { parquetMetadata } from 'hyparquet'
import { parquetWriteBuffer } from 'hyparquet-writer'
import { describe, expect, test } from 'vitest'
import { compressorFor } from '../../../../shared/compression/codecs.ts'
import { loadFixture } from '../../../fixtures/load.ts'
import { avroType, readAvro } from '../../../support/peer-reader.ts'
import { memoryPorts } from '../../../support/ports.ts'
import { DEFAULT_FIELDS, range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { deleteIds } from '../../data/deletes/support.ts'
import { compact } from './steps.ts'

function evolve(table, change) {
  return table.edit((json) => {
    const fields = change(json.schemas.at(-1).fields.map((field) => ({ ...field })))
    json['current-schema-id'] = json.schemas.length
    json.schemas.push({ type: 'struct', 'schema-id': json.schemas.length, fields })
  })
}

describe('an evolved schema', () => {
  test("that Spark made keeps Spark's rows, and each spec's files stay in that spec", async () => {
    const ports = memoryPorts()
    const { location, rows } = await loadFixture('evolved', ports.store)
    const table = new TestTable(ports, location)
    expect(await compact(table, { flags: { 'min-input-files': 2 } })).toMatchObject({ filesRemoved: 9, leftAlone: [] })
    expect((await table.dataFiles()).map(({ manifest }) => manifest.partition_spec_id).sort()).toEqual([0, 1, 1])
    const plain = Object.keys(rows[0]).filter((name) => rows.every((row) => !/[#.]/.test(String(row[name]))))
    expect(plain.length).toBeGreaterThan(3)
    const essentials = (all) => all.map((row) => plain.map((name) => row[name]).join()).sort()
    expect(essentials(await table.rows())).toEqual(essentials(rows))
  })

  test('gives old rows the initial default, and leaves the nulls of new rows', async () => {
    const table = await TestTable.create({ formatVersion: 3, fields: [DEFAULT_FIELDS[0]] })
    await table.append([{ id: 1 }])
    const added = [
      ['string', 'é', 'é'],
      ['long', 2n ** 62n + 1n, 2n ** 62n + 1n],
      ['boolean', true, true],
      ['date', '1970-01-03', 2],
      ['timestamptz_ns', '1970-01-01T00:00:00.000000007+00:00', 7n],
      ['decimal(9, 2)', '-14.25', -14.25],
      ['binary', '00FF', Uint8Array.of(0, 255)],
    ]
    const named = (pick) => Object.fromEntries(added.map((each, i) => [`c${i}`, pick(each)]))
    await evolve(table, (fields) => [
      ...fields,
      ...added.map(([type, value], i) => ({
        id: 10 + i,
        name: `c${i}`,
        required: false,
        type,
        'initial-default': value,
      })),
    ])
    await table.append([{ id: 2 }])
    await compact(table, { rewriteAll: true })
    expect(await table.rows()).toEqual([
      { id: 1, ...named(([, , read]) => read) },
      { id: 2, ...named(() => null) },
    ])
  })

  test('keeps the meaning of deletes whose key was widened, dropped, or added after the data', async () => {
    const table = await TestTable.create()
    await table.append(range(0, 6).map((id) => ({ id, region: 'eu', note: `note ${id}` })))
    await deleteIds(table, [0])
    await table.commit([await table.equalityDeleteFile([{ note: 'note 1' }], { keys: ['note'] })])
    await evolve(table, ([id, region]) => [
      { ...id, name: 'key', type: 'long' },
      region,
      { id: 4, name: 'note', required: false, type: 'string' },
    ])
    await table.append([{ key: 3n, region: 'eu', note: 'new' }])
    await table.commit([await table.equalityDeleteFile([{ key: 2n }], { keys: ['key'] })])
    await table.commit([await table.equalityDeleteFile([{ key: 3n, note: null }], { keys: ['key', 'note'] })])
    await compact(table)
    expect(await table.deleteFiles()).toEqual([])
    expect((await table.rows()).map(({ key, note }) => [key, note])).toEqual([
      [3n, 'new'],
      [4n, null],
      [5n, null],
    ])
  })

  test('with v3 types stores geometry with its CRS, and nothing for the type unknown', async () => {
    const shape = { id: 2, name: 'shape', required: false, type: 'binary' }
    const table = await TestTable.create({ formatVersion: 3, fields: [DEFAULT_FIELDS[0], shape] })
    await table.append([{ id: 1, shape: Uint8Array.of(1, 1, 0) }])
    await evolve(table, ([id]) => [
      id,
      { ...shape, type: 'geography(srid:4326, karney)' },
      { id: 3, name: 'later', required: false, type: 'unknown' },
    ])
    expect(await compact(table, { rewriteAll: true })).toMatchObject({ filesAdded: 1, leftAlone: [] })
    const [{ path, file }] = await table.dataFiles()
    const { schema } = parquetMetadata((await table.ports.store.read(path)).buffer)
    expect(schema.slice(1, 4).map(({ name }) => name)).toEqual(['id', 'shape', '_row_id'])
    expect(schema[2].logical_type).toEqual({ type: 'GEOGRAPHY', crs: 'srid:4326', algorithm: 'KARNEY' })
    expect(file.lower_bounds.map(({ key }) => key)).toEqual([1])
  })
})

describe('imported files', () => {
  async function imported(properties) {
    const table = await TestTable.create({ partitionBy: 'region', properties })
    for (const id of range(0, 5)) {
      const columnData = [
        { name: 'comment', data: [`text ${id}`], type: 'STRING' },
        { name: 'id', data: [id], type: 'INT32' },
      ]
      const bytes = new Uint8Array(parquetWriteBuffer({ columnData }))
      const path = `s3://hive/t/region=a/part-${id}.parquet`
      await table.ports.store.write(path, bytes)
      const size = [bytes.length, 1, bytes.length + 99, 50_000_000, bytes.length - 1][id]
      await table.commit([{ content: 0, path, format: 'parquet', specId: 0, partition: ['a'], recordCount: 1, size }])
    }
    return table
  }

  test('keep their values through a rename, get their partition value and field ids, and may have a wrong size on record', async () => {
    const mapping = [
      { 'field-id': 1, names: ['id'] },
      { 'field-id': 2, names: ['region'] },
      { 'field-id': 3, names: ['note', 'comment'] },
    ]
    const table = await imported({ 'schema.name-mapping.default': JSON.stringify(mapping) })
    await compact(table)
    expect(await table.rows()).toEqual(range(0, 5).map((id) => ({ id, region: 'a', note: `text ${id}` })))
  })

  test('are left alone where there is no mapping, and a bad mapping is named', async () => {
    const table = await imported({})
    const report = await compact(table)
    expect(report.outcome).toBe('nothing')
    expect(report.leftAlone.map(({ reason }) => reason)).toEqual(Array(5).fill(expect.stringContaining('field id')))
    await table.setProperties({ 'schema.name-mapping.default': '{' })
    await expect(compact(table)).rejects.toThrow('schema.name-mapping.default takes a JSON list')
  })
})

describe('files without field ids or a mapping, as ClickHouse 25.8 writes them', () => {
  const FIELDS = [
    DEFAULT_FIELDS[0],
    { ...DEFAULT_FIELDS[2], id: 2 },
    { id: 3, name: 'at', required: false, type: 'int' },
  ]
  const point = { type: 'struct', fields: [{ id: 10, name: 'x', required: false, type: 'int' }] }
  const leaf = (name, type, more) => ({ name, type, repetition_type: 'OPTIONAL', ...more })
  const COLUMNS = {
    id: [leaf('id', 'INT32', { repetition_type: 'REQUIRED' })],
    note: [leaf('note', 'BYTE_ARRAY', { converted_type: 'UTF8' })],
    at: [leaf('at', 'INT32')],
    point: [leaf('point', undefined, { num_children: 1 }), leaf('x', 'INT32')],
  }
  const rowOf = (id) => ({ id, note: `note ${id}`, at: -id - 1 })

  async function written({
    names = ['id', 'note', 'at'],
    fields = FIELDS,
    createdBy = 'ClickHouse v25.8.2.1-lts',
  } = {}) {
    const table = await TestTable.create({ fields })
    for (const id of range(0, 5)) {
      const schema = [{ name: 'schema', num_children: names.length }, ...names.flatMap((name) => COLUMNS[name])]
      const columnData = names.map((name) => ({ name, data: [rowOf(id)[name] ?? { x: id }] }))
      const bytes = new Uint8Array(parquetWriteBuffer({ schema, columnData, createdBy }))
      const path = `${table.name}/data/${id}.parquet`
      await table.ports.store.write(path, bytes)
      await table.commit([
        { content: 0, path, format: 'Parquet', specId: 0, partition: [], recordCount: 1, size: bytes.length },
      ])
    }
    return table
  }

  async function expectLeftAlone(table, words) {
    const { outcome, leftAlone } = await compact(table)
    expect(outcome).toBe('nothing')
    expect(leftAlone.map(({ reason }) => reason)).toEqual(Array(5).fill(expect.stringContaining(words)))
  }

  test.each(['sample', 'independent'])(
    'are merged where names and positions agree, with the check %s',
    async (verify) => {
      const table = await written()
      expect(await compact(table, { flags: { verify } })).toMatchObject({ filesRemoved: 5, leftAlone: [] })
      expect(await table.rows()).toEqual(range(0, 5).map(rowOf))
    },
  )

  test('are merged after one column was dropped and another added', async () => {
    const table = await written()
    await evolve(table, ([id, note, at]) => [id, at, { ...note, id: 4, name: 'added' }])
    await compact(table)
    expect(await table.rows()).toEqual(range(0, 5).map((id) => ({ id, at: rowOf(id).at, added: null })))
  })

  test.each([
    ['a column is out of place', ['id', 'at'], (fields) => fields],
    ['a column was renamed', undefined, ([id, note, at]) => [id, { ...note, name: 'text' }, at]],
    ['a name was used again', undefined, ([id, note, at]) => [id, at, { ...note, id: 4 }]],
  ])('are left alone if %s, since engines go by the one or the other', async (_, names, change) => {
    const table = await written({ names })
    await evolve(table, change)
    await expectLeftAlone(table, 'by position')
  })

  test('are left alone if they hold a struct, which Java reads as null', async () => {
    const fields = [...FIELDS, { id: 4, name: 'point', required: false, type: point }]
    await expectLeftAlone(await written({ names: Object.keys(COLUMNS), fields }), 'point holds a struct')
  })

  test('are left alone if they are of another writer, whose table DuckDB opens and finds only nulls in', async () => {
    await expectLeftAlone(await written({ createdBy: 'parquet-cpp-arrow version 27.0.0' }), 'no name mapping')
  })
})

describe("other writers' metadata", () => {
  /** Writes an Avro file again with another codec, and without some fields. */
  async function recode(table, path, { codec = 'null', without = [] }) {
    const { header, records } = readAvro(await table.ports.store.read(path))
    const schema = JSON.parse(header['avro.schema'], (key, value) =>
      key === 'fields' ? value.filter(({ name }) => !without.includes(name)) : value,
    )
    const plain = Buffer.concat(records.map((record) => avroType(schema).toBuffer(record)))
    const compressed =
      codec === 'null' ? plain : (await compressorFor(codec === 'snappy' ? 'SNAPPY' : 'ZSTD')).compress(plain)
    const checksum = codec === 'snappy' ? Buffer.from(Uint32Array.of(crc32(plain)).buffer).reverse() : Buffer.alloc(0)
    const sync = Buffer.alloc(16)
    const meta = avroType({ type: 'map', values: 'string' }).toBuffer({
      ...header,
      'avro.schema': JSON.stringify(schema),
      'avro.codec': codec,
    })
    const block = [
      avroType('int').toBuffer(records.length),
      avroType('bytes').toBuffer(Buffer.concat([compressed, checksum])),
    ]
    await table.ports.store.write(path, Buffer.concat([Buffer.from('Obj\x01'), meta, sync, ...block, sync]))
  }

  test.each(['null', 'snappy', 'zstandard'])(
    'manifests under the Avro codec %s, with no optional fields',
    async (codec) => {
      const table = await TestTable.create()
      await table.appendMany(5)
      const optional = [
        'column_sizes',
        'value_counts',
        'nan_value_counts',
        'split_offsets',
        'sort_order_id',
        'file_sequence_number',
      ]
      for (const { manifest } of await table.entries())
        await recode(table, manifest.manifest_path, { codec, without: optional })
      await recode(table, (await table.snapshot())['manifest-list'], { codec, without: ['partitions', 'key_metadata'] })
      await compact(table)
      expect([(await table.dataFiles()).length, await table.ids()]).toEqual([1, range(0, 15)])
    },
  )

  test.each([1, 2])(
    'an early v1 table, with no manifest list, refs or lists of schemas and specs, now at v%i',
    async (version) => {
      const table = await TestTable.create({ formatVersion: 1, partitionBy: 'region' })
      await table.appendMany(5)
      const kept = await table.append(rowsWith([15], 'us'))
      const manifests = (await table.entries()).map(({ manifest }) => manifest.manifest_path)
      const { schemas, 'partition-specs': specs } = await table.json()
      await table.edit((json) => {
        Object.assign(json.snapshots.at(-1), { manifests, 'manifest-list': undefined, summary: undefined })
        if (version > 1) return
        Object.assign(json, {
          schema: schemas[0],
          'partition-spec': specs[0].fields.map(({ 'field-id': _, ...field }) => field),
        })
        for (const key of ['schemas', 'current-schema-id', 'partition-specs', 'default-spec-id', 'refs', 'sort-orders'])
          delete json[key]
      })
      if (version > 1) await table.upgrade(2)
      await compact(table)
      await table.edit((json) => Object.assign(json, { schemas, 'current-schema-id': 0, 'partition-specs': specs }))
      expect(await table.ids()).toEqual(range(0, 16))
      expect((await table.entries()).find(({ path }) => path === kept.path).manifest).toMatchObject({
        added_files_count: 1,
        added_rows_count: 1n,
      })
      expect((await table.snapshot()).summary).not.toHaveProperty('total-records')
    },
  )

  test("Athena's and Trino's properties are followed or passed over", async () => {
    const properties = {
      'write.format.default': 'PARQUET',
      'write.parquet.compression-codec': 'ZSTD',
      'write.object-storage.enabled': 'TRUE',
      'write.object-storage.path': 's3://lake/db/events/data',
      'write.data.path': 's3://lake/db/events/data',
      optimize_rewrite_delete_file_threshold: '2',
      'trino.stats.ndv.1.ndv': '15',
    }
    const table = await TestTable.create({ properties })
    await table.appendMany(5)
    await table.edit((json) => delete json.properties['write.data.path'])
    expect(await compact(table)).toMatchObject({ filesAdded: 1, warnings: [] })
    expect((await table.dataFiles())[0].path).toMatch(/^s3:\/\/lake\/db\/events\/data\/[01]{4}\//)
  })

  test.each(['s3a', 's3n'])('every new path has the spelling %s, whichever way the table is named', async (scheme) => {
    const table = await TestTable.create({ location: `${scheme}://lake/db/events` })
    await table.appendMany(5)
    await compact(new TestTable(table.ports, 's3://lake/db/events/'))
    const written = JSON.stringify([
      await table.json(),
      (await table.entries()).map(({ path, manifest }) => [path, manifest.manifest_path]),
    ])
    expect(new Set(written.match(/s3\w?:/g))).toEqual(new Set([`${scheme}:`]))
    expect(await table.dataFiles()).toHaveLength(1)
  })
})
