// What an import makes of a folder: its files, partitions, format and columns.
import { gzipSync } from 'node:zlib'
import { parquetWriteBuffer } from 'hyparquet-writer'
import { describe, expect, test } from 'vitest'
import { RestCatalog } from '../../../../shared/adapters/rest/rest-catalog.ts'
import { UsageError } from '../../../../shared/base/errors.ts'
import { encodeAvro, recordOf } from '../../../support/avro-files.ts'
import { range, TestTable } from '../../../support/test-table.ts'
import { portsOn, secretOf } from '../../adapters/contract/fixtures.ts'
import { startFakeRest } from '../../adapters/fake-rest.ts'
import { everyJob } from '../every-job.ts'
import { ID, lake, lines, SOURCE, TABLE } from './support.ts'

const parquet = (...ids) => parquetWriteBuffer({ columnData: [{ name: 'id', type: 'INT32', data: ids }] })
const field = (id, name, type, required = false) => ({ id, name, type, required })
const partitionsOf = async (table) => (await table.dataFiles()).map(({ file }) => ({ ...file.partition }))

describe('files', () => {
  test('hidden, temporary and empty ones are passed over', async () => {
    const hidden = [
      '_SUCCESS',
      'p=1/.a.json.crc',
      '_temporary/0/p=1/a.json',
      '.hive-staging_hive_1/-ext-10000/p=1/000000_0',
      '_tmp.p=1/000000_0',
      'p=1_$folder$',
      'p=1/b.json._COPYING_',
      'p=1/FlumeData.1.tmp',
    ]
    const files = { ...Object.fromEntries(hidden.map((path) => [path, 'junk'])), 'p=1/empty.json': '' }
    const { run, table } = await lake({ ...files, 'p=1/a.json': lines(1), 'p=a.tmp/HIVE_UNION_SUBDIR_1/0': lines(2) })
    expect(await run(ID)).toMatchObject({ filesImported: 2, filesPassedOver: 9 })
    expect(await table.ids()).toEqual([1, 2])
  })

  test.each([
    ['_delta_log/0.json', 'Delta Lake'],
    ['t/.hoodie/hoodie.properties', 'Hudi'],
    ['metadata/v1.metadata.json', 'Iceberg'],
    ['snapshot/snapshot-1', 'Paimon'],
    ['p=1/delta_0000001_0000001_0000/bucket_00000', 'Hive ACID'],
    ['base_0000005_v0000123/bucket_00000', 'Hive ACID'],
  ])('a folder with %s is refused', async (path, format) => {
    const { run, stored } = await lake({ 'a.json': lines(1), [path]: 'x' })
    await expect(run(ID)).rejects.toThrow(`a table in the ${format} format (there is ${path})`)
    expect(await stored()).toEqual([])
  })

  test('a source that is not there is an error, but one that has been emptied is not', async () => {
    const { run, ports } = await lake({ 'a.json': lines(1) })
    await expect(run({ source: 's3://raw/evnts' })).rejects.toThrow('is empty or does not exist')
    await expect(run({ source: `${SOURCE}/*.json` })).rejects.toThrow('a folder or one file, and no pattern')
    await run(ID)
    await expect(run({ source: 's3://raw/evnts' })).rejects.toThrow('is empty or does not exist')
    await ports.store.delete([`${SOURCE}/a.json`])
    expect((await run()).outcome).toBe('nothing')
  })

  test.each([`${SOURCE}/iceberg`, SOURCE, 's3a://raw'])('the table cannot be at %s', async (table) => {
    const { run, stored } = await lake({ 'a.json': lines(1) })
    await expect(run({ ...ID, table })).rejects.toThrow(/overlap|already holds files/)
    expect(await stored('s3://raw')).toEqual([`${SOURCE}/a.json`])
  })

  test('are written at the target size', async () => {
    const text = (file) => range(0, 20_000).map((row) => `${file * 20_000 + row},${Math.sin(file + row / 7)}\n`)
    const { run, table } = await lake(
      Object.fromEntries(range(0, 8).map((file) => [`${file}.csv`, text(file).join('')])),
    )
    const target = 400_000
    await run({ schema: 'id int, x double', overrides: { 'firn.compaction.target-file-size-bytes': String(target) } })
    const sizes = (await table.dataFiles()).map(({ file }) => Number(file.file_size_in_bytes))
    expect(sizes.length).toBeGreaterThan(2)
    for (const size of sizes.slice(0, -1)) expect(Math.abs(size / target - 1)).toBeLessThan(0.25)
  })
})

describe('format', () => {
  test.each([
    ['parquet', parquet(7)],
    ['avro', encodeAvro(recordOf('r', { name: 'id', type: 'int' }), [{ id: 7 }])],
    ['json', lines(7)],
    ['json', gzipSync(lines(7))],
    ['csv', '7\n'],
  ])('%s is known without an extension', async (format, content) => {
    const { run, table } = await lake({ '000000_0': content })
    expect((await run(ID)).format).toBe(format)
    expect(await table.ids()).toEqual([7])
  })

  test.each(['ORCL\n', 'PAR1S\n', 'Obj\n'])('text that begins %j is text', async (text) => {
    const { run, table } = await lake({ '000000_0': text })
    await run({ schema: 'name string' })
    expect(await table.rows()).toEqual([{ name: text.trim() }])
  })

  test('a .tsv file has tabs', async () => {
    const { run, table } = await lake({ 'a.tsv.gz': gzipSync('1\ta,b\n') })
    await run({ schema: 'id int, name string' })
    expect(await table.rows()).toEqual([{ id: 1, name: 'a,b' }])
  })

  test('mixed formats are imported one at a time', async () => {
    const { run, table } = await lake({ 'a.json': lines(1), 'b.snappy.parquet': parquet(2) })
    await expect(run(ID)).rejects.toThrow(/mixes formats.*a\.json and .*b\.snappy\.parquet/)
    expect((await run({ ...ID, format: 'json' })).leftAlone).toMatchObject([{ subject: `${SOURCE}/b.snappy.parquet` }])
    await run({ format: 'parquet' })
    expect(await table.ids()).toEqual([1, 2])
  })

  test.each([
    [{ inPlace: true }, 'JSON has to be copied'],
    [{ csv: { skipHeaderLines: 1 } }, '--skip-header-lines is for CSV'],
  ])('%j does not suit JSON', async (request, message) => {
    await expect((await lake({ 'a.json': lines(1) })).run(request)).rejects.toThrow(message)
  })
})

describe('folders', () => {
  test('give strings, unescaped', async () => {
    const values = {
      '007': '007',
      'a%2Fb%3D%25 c+': 'a/b=% c+',
      '100%': '100%',
      '%C3%A9é': 'éé',
      __HIVE_DEFAULT_PARTITION__: null,
    }
    const { run, table } = await lake(
      Object.fromEntries(Object.keys(values).map((text, id) => [`_k=${text}/a.json`, lines(id)])),
    )
    expect((await run(ID)).folderColumns).toEqual(['_k'])
    expect(await table.rows()).toEqual(Object.values(values).map((_k, id) => ({ id, _k })))
    expect((await partitionsOf(table)).map(({ _k }) => _k).sort()).toEqual(Object.values(values).sort())
  })

  test('take the types of a schema that names only them, and spellings of one value share a file', async () => {
    const { run, table } = await lake({ 'dt=20250201/H=01/a': parquet(1), 'dt=2025-02-01/h=1/a': parquet(2) })
    expect((await run({ schema: 'h tinyint, dt date' })).schema).toBe('id int, dt date, h int')
    expect(await partitionsOf(table)).toEqual([{ dt: 20120, h: 1 }])
    expect(await table.ids()).toEqual([1, 2])
  })

  test.each([
    ['a.csv', 'id,p\n1,own\n'],
    ['a.json', '{"id":1,"P":"own"}'],
    [
      'a.parquet',
      parquetWriteBuffer({
        columnData: [
          { name: 'id', type: 'INT32', data: [1] },
          { name: 'p', type: 'STRING', data: ['own'] },
        ],
      }),
    ],
  ])('replace a column of %s with a warning', async (name, content) => {
    const { run, table } = await lake({ [`p=x/${name}`]: content })
    expect((await run(ID)).warnings).toEqual([expect.stringMatching(/column p.*folders' values/)])
    expect(await table.rows()).toEqual([{ id: 1, p: 'x' }])
  })

  test.each([
    [{ 'h=300/a': '1' }, 'id int, h tinyint', /h=300\/a: .*column h: "300" does not fit tinyint/],
    [{ 'h=__HIVE_DEFAULT_PARTITION__/a': '1' }, 'id int, h int not null', /column h: the column is required/],
    [{ 'h=%FF/a': '1' }, 'id int', /are not UTF-8/],
    [{ 'h=1/a': '1' }, 'id int, h array<int>', /list/],
    [{ 'h=1/H=2/a': '1' }, 'id int', /column H twice/],
    [{ 'h=1/a': '1', stray: '2' }, 'id int', /h=1\/a is partitioned by h, but .*stray by nothing/],
  ])('%j is refused', async (files, schema, message) => {
    const { run, stored } = await lake(files)
    await expect(run({ schema })).rejects.toThrow(message)
    expect(await stored()).toEqual([])
  })
})

describe('a new table', () => {
  test('is shown by a dry run, which writes nothing', async () => {
    const { run, stored } = await lake({ 'p=1/a.csv': 'id,name\n1,x\n' })
    expect(await run({ dryRun: true })).toMatchObject({
      outcome: 'planned',
      createsTable: true,
      isSchemaInferred: true,
      schema: 'id bigint, name string, p string',
      filesImported: 1,
    })
    expect(await stored()).toEqual([])
  })

  test("is not created where a REST server would choose the source's folder", async () => {
    const { run, put, ports, stored } = await lake()
    const { endpoint } = await startFakeRest(ports.store)
    const catalog = new RestCatalog({ uri: endpoint, secret: secretOf() }, portsOn(ports.store, ports.clock))
    const source = 's3://bucket/rest/db/events'
    await put({ 'a.json': lines(1) }, source)
    const importAs = (table) => run({ ...ID, source, table }, { ...ports, catalog })
    await expect(importAs('db.events')).rejects.toThrow(/overlap.*--location/)
    expect(await stored(source)).toEqual([`${source}/a.json`])
    expect(await importAs('other.events')).toMatchObject({ outcome: 'committed', createsTable: true })
  })

  test('is not created with a schema that its first files do not fit', async () => {
    const { run, stored, table } = await lake({ 'p=1/a.json': lines(1), 'p=2/a.json': lines(2, 2 ** 31) })
    await expect(run(ID)).rejects.toThrow(/p=2\/a\.json: line 2.*Nothing was committed/)
    expect(await stored()).toEqual([])
    await run({ schema: 'id bigint' })
    expect(await table.ids()).toEqual([1n, 2n, 2n ** 31n])
  })
})

describe('an existing table', () => {
  const FIELDS = [field(5, 'id', 'long', true), field(2, 'name', 'string'), field(3, 'region', 'string')]
  async function withTable(files, options = {}) {
    const made = await lake(files)
    await TestTable.create({ ports: made.ports, fields: FIELDS, ...options })
    return made
  }

  test("takes the files' columns in the order of the schema", async () => {
    const { run, table } = await withTable({ 'a.csv': 'x,1\n' })
    await run({ schema: 'NAME varchar(3), id int' })
    expect(await table.rows()).toEqual([{ id: 1n, name: 'x', region: null }])
  })

  test.each([
    ['id string', 'makes id of type string, but in the table it is of type long'],
    ['id int, age int', 'has the column age, which the table lacks'],
    ['name string', 'lacks id, which the table requires'],
    ['id int, name string', 'lacks region, by which the table is partitioned'],
  ])('refuses the schema %s', async (schema, message) => {
    const { run } = await withTable({ 'a.csv': '1\n' }, { partitionBy: 'region' })
    const error = await run({ schema }).catch((thrown) => thrown)
    expect(error).toBeInstanceOf(UsageError)
    expect(error.message).toContain(message)
  })

  test('refuses a schema that lacks the nested field by which it is partitioned', async () => {
    const { run, ports } = await lake({ 'a.json': '{"s":{"a":1,"b":2}}' })
    const fields = [field(1, 's', { type: 'struct', fields: [field(2, 'a', 'int'), field(3, 'b', 'int')] })]
    const table = await TestTable.create({ ports, fields })
    const spec = { 'spec-id': 0, fields: [{ name: 's.a', transform: 'identity', 'source-id': 2, 'field-id': 1000 }] }
    const json = { ...(await table.json()), 'partition-specs': [spec], 'last-partition-id': 1000 }
    await ports.store.write(`${TABLE}/metadata/v1.metadata.json`, Buffer.from(JSON.stringify(json)))
    await expect(run({ schema: 's struct<b:int>' })).rejects.toThrow('lacks s.a, by which the table is partitioned')
  })

  test.each([
    ['json', lines],
    ['parquet', parquet],
  ])('shows progress while the rows of %s files are sorted into partitions', async (format, content) => {
    const { run, ports } = await lake({ [`a.${format}`]: content(2, 1), [`b.${format}`]: content(1, 2) })
    await TestTable.create({ ports, fields: [field(1, 'id', 'int')], partitionBy: 'id' })
    const shares = new Set()
    await run({ onProgress: ({ bytes, bytesDone }) => shares.add(bytesDone / bytes) })
    expect([...shares]).toEqual([0, 0.5, 1])
  })

  test("needs the folders' columns, except those above the source", async () => {
    const { run, table } = await withTable({ 'env=prod/a.json': lines(1) })
    await expect(run()).rejects.toThrow('the folders give the column env, which the table lacks')
    await run({ source: `${SOURCE}/env=prod` })
    expect(await table.ids()).toEqual([1n])
  })

  test('is partitioned by the rows, where the folders do not tell', async () => {
    const { run, table } = await withTable(
      { 'name=a/1.csv': '1,eu\n2,us\n', 'name=b/1.csv': '3,eu\n4,\n' },
      { partitionBy: 'region' },
    )
    expect(await run()).toMatchObject({ rowsAdded: 4, filesAdded: 3 })
    expect(await partitionsOf(table)).toEqual([{ region: null }, { region: 'eu' }, { region: 'us' }])
    expect((await table.rows()).map(Object.values).join(' ')).toBe('1,a,eu 2,a,us 3,b,eu 4,b,')
  })
})

describe('in place', () => {
  const inPlace = { inPlace: true }

  test('files are adopted, and outlive their compaction', async () => {
    const { run, table, stored } = await lake(
      Object.fromEntries(range(0, 6).map((id) => [`p=x/${id}.parquet`, parquet(id)])),
    )
    const source = await stored(SOURCE)
    expect(await run(inPlace)).toMatchObject({ filesAdded: 6, rowsAdded: 6 })
    expect((await table.dataFiles()).map(({ path }) => path)).toEqual(source)
    expect((await everyJob(table)).compaction.filesRemoved).toBe(6)
    expect(await table.rows()).toEqual(range(0, 6).map((id) => ({ id, p: 'x' })))
    expect(await stored(SOURCE)).toEqual(source)
    expect((await run(inPlace)).outcome).toBe('nothing')
  })

  test('a failure deletes no source file', async () => {
    const { run, stored } = await lake({ 'p=1/a.parquet': parquet(1), 'p=2/b.parquet': 'junk' })
    await expect(run({ ...inPlace, ...ID })).rejects.toThrow('p=2/b.parquet')
    expect(await stored(SOURCE)).toHaveLength(2)
  })

  test.each([
    [undefined, 'not partitioned by p, which only the folders hold'],
    ['id', "partitions do not follow from the source's folders"],
  ])('a table partitioned by %s cannot adopt them', async (partitionBy, message) => {
    const { run, ports } = await lake({ 'p=1/a.parquet': parquet(1) })
    await TestTable.create({ ports, partitionBy, fields: [field(1, 'id', 'int'), field(2, 'p', 'string')] })
    await expect(run(inPlace)).rejects.toThrow(message)
  })

  test.each([true, false])('a file that another tool has added is not added again (in place: %s)', async (inPlace) => {
    const { run, ports } = await lake()
    const table = await TestTable.create({ ports, fields: [field(1, 'id', 'int')] })
    const file = await table.dataFile([{ id: 1 }])
    await ports.store.write(`${SOURCE}/a.parquet`, await ports.store.read(file.path))
    await table.commit([{ ...file, path: 's3a://raw/events/a.parquet' }])
    expect(await run({ inPlace })).toMatchObject({ filesImported: 0, filesImportedBefore: 1 })
    await table.rewrite({ remove: [{ path: 's3a://raw/events/a.parquet' }], add: [file], operation: 'replace' })
    expect((await run({ inPlace })).outcome).toBe('nothing')
    expect(await table.ids()).toEqual([1])
    expect(file.path).toContain(TABLE)
  })
})
