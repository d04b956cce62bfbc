// Metadata that Iceberg Java reads, though the spec would have it otherwise.
import { describe, expect, test } from 'vitest'
import { ManifestReader } from '../../../shared/iceberg/manifest/reader.ts'
import { encodeManifestList } from '../../../shared/iceberg/manifest/writer.ts'
import { headOf } from '../../../shared/iceberg/metadata/table-metadata.ts'
import { clusterManifests } from '../../../shared/maintenance/manifests/cluster.ts'
import { createTag } from '../../../shared/maintenance/tags/tags.ts'
import { editLists, editManifests } from '../../support/edit-avro.ts'
import { readAvro } from '../../support/peer-reader.ts'
import { locationsIn } from '../../support/ports.ts'
import { DEFAULT_FIELDS, range, rowsWith, TestTable } from '../../support/test-table.ts'
import { prepare } from '../maintenance/compaction/steps.ts'
import { everyJob, JOBS } from '../maintenance/every-job.ts'

/** A reviver that changes the Avro field with this name. */
const field = (name, change) => (_, value) => (value?.name === name && 'type' in value ? change(value) : value)

describe('an Avro schema', () => {
  const nullableItems = (key, value) => (key === 'items' ? ['null', value] : value)
  const pairField = (change) => (_, value) => (['key', 'value'].includes(value?.name) ? change(value) : value)
  const extra = { name: 'later', 'field-id': 1007, type: ['null', 'int'], default: null }
  test.each([
    ['whose arrays may hold nulls, as DuckDB 1.4 declares', { schema: nullableItems }],
    ['with field ids as text', { schema: (key, value) => (key === 'field-id' ? String(value) : value) }],
    [
      'whose maps have other field ids',
      { schema: pairField((each) => ({ ...each, 'field-id': 9000, type: ['null', each.type] })) },
    ],
    [
      'with the format as an enum',
      {
        schema: field('file_format', (each) => ({
          ...each,
          type: { type: 'enum', name: 'f', symbols: ['ORC', 'PARQUET'] },
        })),
      },
    ],
    [
      'with a partition field that its spec lacks',
      { schema: field('r102', (each) => ({ ...each, fields: [extra, ...each.fields] })) },
    ],
    [
      'with empty keys, as iceberg-rust wrote them',
      { record: (each) => Object.assign(each.data_file ?? each, { key_metadata: Buffer.alloc(0) }) },
    ],
  ])('%s loses nothing', async (_, edit) => {
    const table = await TestTable.create({ partitionBy: 'region' })
    await table.appendMany(5)
    await table.commit([await table.equalityDeleteFile(rowsWith([1]))])
    const facts = async () =>
      (await table.entries())
        .map(({ path, file }) => [
          path,
          file.file_format,
          file.partition.region,
          file.equality_ids,
          file.lower_bounds.map(({ key, value }) => [key, value]),
        ])
        .sort()
    const [before, ids] = [await facts(), await table.ids()]
    await editManifests(table, edit)
    await editLists(table, edit)
    await JOBS.manifests(table)
    expect(await facts()).toEqual(before)
    expect((await everyJob(table, ids)).compaction).toMatchObject({
      filesRemoved: 5,
      deleteFilesRemoved: 1,
      leftAlone: [],
    })
  })

  test('with a partition value in milliseconds keeps its instant', async () => {
    const fields = [DEFAULT_FIELDS[0], { id: 2, name: 'at', required: true, type: 'timestamp' }]
    const table = await TestTable.create({ fields, partitionBy: 'at' })
    await table.append([{ id: 1, at: 5_000_000n }])
    await editManifests(table, {
      schema: (_, value) => (value === 'timestamp-micros' ? 'timestamp-millis' : value),
      record: (entry) => Object.assign(entry.data_file.partition, { at: 5000n }),
    })
    await JOBS.manifests(table)
    expect((await table.entries())[0].file.partition.at).toBe(5_000_000n)
  })

  test('without a field of its spec gives that field null', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    await table.appendMany(5, { region: null })
    await editManifests(table, { schema: field('r102', (each) => ({ ...each, fields: [] })) })
    await everyJob(table, range(0, 15))
    expect(await table.dataFiles()).toMatchObject([{ file: { partition: { region: null } } }])
  })
})

test('a manifest list has a field for keys only if it has a key, since ClickHouse copies its rows under a schema with none', async () => {
  const table = await TestTable.create()
  await table.appendMany(1)
  const metadata = await table.load()
  const head = headOf(metadata, 'main')
  const [row] = await new ManifestReader(table.ports.store, metadata).manifests(head)
  const lastFields = (...rows) =>
    readAvro(encodeManifestList(metadata, 'list', head, rows)).records.map((each) => Object.entries(each).at(-1))
  const key = Buffer.of(1)
  expect(lastFields(row)).toEqual([['partitions', []]])
  expect(lastFields(row, { ...row, keyMetadata: key })).toEqual([
    ['key_metadata', null],
    ['key_metadata', key],
  ])
})

describe('an empty table', () => {
  const main = (id) => ({ main: { 'snapshot-id': id, type: 'branch' } })
  const nulls = Object.fromEntries(['snapshots', 'refs', 'snapshot-log', 'statistics'].map((key) => [key, null]))
  test.each([
    ['a main branch at -1, as ClickHouse writes', { 'current-snapshot-id': -1, refs: main(-1), snapshots: [] }],
    ['a main branch at -1 alone', { refs: main(-1) }],
    ['a current snapshot of 0', { 'current-snapshot-id': 0 }],
    ['a current snapshot and a main branch at 0', { 'current-snapshot-id': 0, refs: main(0) }],
    ['a current snapshot of -2', { 'current-snapshot-id': -2, refs: {} }],
    ['nulls', { 'current-snapshot-id': null, ...nulls }],
    ['no columns', { schemas: [{ type: 'struct', 'schema-id': 0, fields: [] }] }],
  ])('with %s needs nothing', async (_, spelling) => {
    const table = await TestTable.create()
    await table.edit((json) => Object.assign(json, spelling))
    const before = await table.objects()
    const { inspect, ...others } = await everyJob(table)
    expect(inspect).toMatchObject({ snapshotId: null, due: [] })
    expect(new Set(Object.values(others).map(({ outcome }) => outcome))).toEqual(new Set(['nothing']))
    expect(await table.objects()).toEqual(before)
  })

  test.each([
    ['no snapshots', { snapshots: [] }],
    ['a main branch at -1', { 'current-snapshot-id': -1, refs: main(-1) }],
    ['a main branch at -1, and no snapshots', { 'current-snapshot-id': -1, refs: main(-1), snapshots: [] }],
    ['a main branch at -1, and no log', { 'current-snapshot-id': -1, refs: main(-1), 'snapshot-log': [] }],
    ['a negative current snapshot', { 'current-snapshot-id': -2, refs: {} }],
    ['that, and no snapshots', { 'current-snapshot-id': -2, refs: {}, snapshots: [] }],
    ['that, and neither refs nor a log', { 'current-snapshot-id': -2, refs: null, 'snapshot-log': [] }],
    ['a current snapshot of 0, and no snapshots', { 'current-snapshot-id': 0, refs: {}, snapshots: [] }],
  ])('that once had rows is damaged, with %s', async (_, spelling) => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const before = await table.objects()
    await table.edit((json) => Object.assign(json, spelling))
    for (const job of [JOBS.expiry, JOBS.orphans]) await expect(job(table)).rejects.toThrow('which is absent')
    expect(await locationsIn(table.ports.store, table.name)).toEqual(expect.arrayContaining(before))
  })

  test('with a staged snapshot gets a tag, and no main branch', async () => {
    const table = await TestTable.create()
    const id = await table.commit([await table.dataFile(rowsWith([1]))])
    await table.edit((json) => Object.assign(json, { 'current-snapshot-id': -2, refs: {}, 'snapshot-log': [] }))
    await createTag(table.ports, { table: table.name, name: 'staged', snapshot: String(id) })
    expect(Object.keys((await table.json()).refs)).toEqual(['staged'])
  })
})

describe('one odd spec', () => {
  const oldField = (json) => json['partition-specs'][0].fields[0]
  const withLengths = {
    // Java writes a fixed value as it writes bytes.
    record: ({ data_file: { partition } }) =>
      'region' in partition && Object.assign(partition, { region: Buffer.from('\x04eu') }),
    schema: field('region', (each) => ({ ...each, type: ['null', { type: 'fixed', name: 'f', size: 3 }] })),
  }
  async function fixedAsJava(table) {
    await editManifests(table, withLengths)
    const { store } = table.ports
    for (const path of new Set((await table.entries()).map(({ manifest }) => manifest.manifest_path)))
      await store.write(
        path,
        Buffer.from(
          Buffer.from(await store.read(path))
            .toString('latin1')
            .replace('"size":3', '"size":2'),
          'latin1',
        ),
      )
  }
  test.each([
    ['whose column no schema has', 'which no schema has', (json) => json.schemas[0].fields.splice(1, 1)],
    ['with an unknown transform', 'hilbert', (json) => Object.assign(oldField(json), { transform: 'hilbert' })],
    [
      'with a fixed-length value',
      'engines disagree',
      (json) => {
        json.schemas[0].fields.push({ id: 4, name: 'code', required: false, type: 'fixed[2]' })
        oldField(json)['source-id'] = 4
      },
      fixedAsJava,
    ],
  ])('%s is skipped and named, and the rest is maintained', async (_, reason, spoil, restate) => {
    const table = await TestTable.create({ partitionBy: 'region' })
    const old = [
      ...(await table.appendMany(5)),
      ...(await table.appendMany(5, { from: 15, region: restate ? 'eu' : 'us' })),
    ]
    const deletes = await table.equalityDeleteFile(rowsWith([1]))
    await table.commit([deletes])
    await table.repartition()
    await table.appendMany(5, { from: 30, region: null })
    await table.commit([await table.equalityDeleteFile(rowsWith([2, 31]))])
    const ids = await table.ids()
    await restate?.(table)
    await table.edit(spoil)
    const { inspect, compaction, manifests } = await everyJob(table, restate ? undefined : ids)
    const leftAlone = [{ subject: 'partition spec 0', reason: expect.stringContaining(reason) }]
    expect(inspect).toMatchObject({ dataFiles: 15, leftAlone })
    expect(compaction).toMatchObject({ filesRemoved: 5, filesAdded: 1, deleteFilesRemoved: 0, leftAlone })
    expect(manifests).toMatchObject({ manifestsRemoved: 6, leftAlone: { length: 2 } })
    expect(await table.objects()).toEqual(expect.arrayContaining([...old, deletes].map(({ path }) => path)))
  })
})

const evolve = (table, fields) =>
  table.edit((json) => {
    json['current-schema-id'] = json.schemas.length
    json.schemas.push({ type: 'struct', 'schema-id': json.schemas.length, fields })
  })

/** Five files partitioned by region, in a table that has since lost that partition field and has these columns. */
async function unpartitionedWith(fields) {
  const table = await TestTable.create({ partitionBy: 'region' })
  await table.appendMany(5)
  await table.repartition()
  await evolve(table, fields)
  return table
}

describe("a snapshot's schema, after a partition column was dropped", () => {
  const [id, region, note] = DEFAULT_FIELDS
  test.each([
    ["stays its parent's where partition values stand in for all that is gone", [id, note], 'compaction', 0],
    ["stays its parent's in a rewrite of manifests, which keeps every value", [id], 'manifests', 0],
    ['is the current one where the outputs lack other values', [id], 'compaction', 1],
    ['is the current one where a column was added', [id, note, { ...note, id: 4, name: 'more' }], 'compaction', 1],
    ['stays there too if a column was added', [id, note, { ...note, id: 4, name: 'more' }], 'manifests', 0],
    ['is the current one where the column is still there', [id, region], 'compaction', 1],
  ])('%s', async (_, fields, job, expected) => {
    const table = await unpartitionedWith(fields)
    expect(await JOBS[job](table)).toMatchObject({ outcome: 'committed' })
    expect((await table.snapshot())['schema-id']).toBe(expected)
  })
})

describe("a manifest's header", () => {
  const [id, region, note] = DEFAULT_FIELDS
  const added = { id: 4, name: 'added', required: false, type: 'int' }
  async function headerAfter(fields) {
    const table = await unpartitionedWith(fields)
    expect(await JOBS.compaction(table)).toMatchObject({ filesAdded: 1 })
    const [{ manifest }] = await table.dataFiles()
    const { header } = readAvro(await table.ports.store.read(manifest.manifest_path))
    const schema = JSON.parse(header.schema)
    expect(header['schema-id']).toBe(String(schema['schema-id']))
    return schema
  }

  test('has the current schema where its spec binds to that', async () => {
    expect(await headerAfter([id, region])).toMatchObject({ 'schema-id': 1, fields: [id, region] })
  })

  test('has the earlier schema where the column was only dropped', async () => {
    expect(await headerAfter([id, note])).toMatchObject({ 'schema-id': 0, fields: DEFAULT_FIELDS })
  })

  test('has the current columns and the dropped one, under an id of its own, where more has changed', async () => {
    const fields = [{ ...id, type: 'long' }, { ...note, name: 'text' }, added]
    const schema = await headerAfter(fields)
    expect(schema.fields).toEqual([...fields, region])
    expect(schema['schema-id']).toBeGreaterThan(2 ** 30 - 1)
  })

  describe('keeps the names and types that its files were written with', () => {
    const SCHEMAS = [
      [id, region, note, added],
      [id, region, { ...note, name: 'text' }, added],
      [id, region, { ...note, name: 'text' }, added, { ...added, id: 5, name: 'more' }],
    ]
    /** One commit under each of four schemas, with a file for each of two regions. */
    async function evolved() {
      const table = await TestTable.create({ partitionBy: 'region' })
      for (const [i, fields] of [undefined, ...SCHEMAS].entries()) {
        if (fields) await evolve(table, fields)
        await table.commit(await Promise.all(['eu', 'us'].map((each) => table.dataFile(rowsWith([i], each)))))
      }
      return table
    }
    const schemaIdIn = (bytes) => Number(readAvro(bytes).header['schema-id'])
    async function schemaIds(table, region) {
      const files = (await table.dataFiles()).filter(({ file }) => file.partition.region === region)
      files.sort((a, b) => Number(a.sequence - b.sequence))
      return Promise.all(
        files.map(async ({ manifest }) => schemaIdIn(await table.ports.store.read(manifest.manifest_path))),
      )
    }

    test('through a rewrite of manifests, which still merges those that only lack later columns', async () => {
      const table = await evolved()
      expect(await JOBS.manifests(table)).toMatchObject({ manifestsRemoved: 4, manifestsAdded: 2 })
      expect(await schemaIds(table, 'eu')).toEqual([1, 1, 3, 3])
    })

    test('through a rewrite that is too large for one slice', async () => {
      const table = await evolved()
      const [{ store }, metadata] = [table.ports, await table.load()]
      const inputs = await new ManifestReader(store, metadata).manifests(headOf(metadata, 'main'))
      const made = []
      for await (const { bytes, row } of clusterManifests(store, metadata, inputs, () => 'm.avro', { sliceEntries: 3 }))
        made.push([schemaIdIn(bytes), row.existingFiles])
      expect(made.sort()).toEqual([
        [1, 4],
        [3, 4],
      ])
    })

    test('through a compaction of other files, and a rename before its commit', async () => {
      const table = await evolved()
      const { commit } = await prepare(table, { where: "region = 'us'", rewriteAll: true })
      await evolve(table, [id, region])
      await commit()
      expect([await schemaIds(table, 'eu'), await schemaIds(table, 'us')]).toEqual([[1, 1, 3, 3], [3]])
    })
  })

  describe('agrees with the width of a decimal partition value', () => {
    const price = (type) => ({ id: 2, name: 'price', required: false, type })
    /** Returns the header's type and the stored size, for a manifest whose header is from before the widening. */
    async function afterRewrite(unscaled) {
      const table = await TestTable.create({ fields: [id, price('decimal(12, 2)')], partitionBy: 'price' })
      const file = { content: 0, path: 's3://lake/a.parquet', format: 'PARQUET', specId: 0, recordCount: 1, size: 9 }
      await table.commit([{ ...file, partition: [unscaled] }])
      const narrow = { type: 'struct', 'schema-id': 1, fields: [id, price('decimal(5, 2)')] }
      await table.edit((json) => json.schemas.push(narrow))
      await editManifests(table, { header: { schema: JSON.stringify(narrow) } })
      await JOBS.manifests(table)
      const [{ manifest }] = await table.dataFiles()
      const { header, records } = readAvro(await table.ports.store.read(manifest.manifest_path))
      return [
        JSON.parse(header.schema).fields[1].type,
        Buffer.from(records[0].data_file.partition.price).toString('hex'),
      ]
    }

    test('which stays as narrow as the files were written', async () => {
      expect(await afterRewrite(-99_999n)).toEqual(['decimal(5, 2)', 'fe7961'])
    })

    test('and is the current schema where the old header could not hold the value', async () => {
      expect(await afterRewrite(-100_000n)).toEqual(['decimal(12, 2)', 'fffffffe7960'])
    })
  })

  test("gives the partition field's name to no other column", async () => {
    const schema = await headerAfter([id, note, { ...added, name: 'region' }])
    expect(schema.fields.filter(({ name }) => name === 'region')).toEqual([region])
  })
})
