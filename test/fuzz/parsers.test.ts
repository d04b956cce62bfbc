// Mutations of sound files. FUZZ_SCALE=100 tries a hundred times as many.
import { crc32, gzipSync } from 'node:zlib'
import { RoaringBitmap32 } from 'roaring-wasm'
import { expect, test } from 'vitest'
import { DamagedFileError, FirnError } from '../../shared/base/errors.ts'
import { metadataText } from '../../shared/base/metadata-text.ts'
import { RowSet } from '../../shared/base/row-set.ts'
import { readDeletionVector } from '../../shared/iceberg/deletes/deletion-vector.ts'
import { bindFilter, fileMayMatch } from '../../shared/iceberg/filter/match.ts'
import { ManifestReader } from '../../shared/iceberg/manifest/reader.ts'
import { formatJson, parseJson } from '../../shared/iceberg/metadata/json.ts'
import { headOf, parseMetadata } from '../../shared/iceberg/metadata/table-metadata.ts'
import { compactTable } from '../../shared/maintenance/compaction/run.ts'
import { expireSnapshots } from '../../shared/maintenance/expiry/expire.ts'
import { rewriteManifests } from '../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../shared/maintenance/orphans/remove.ts'
import { listTags } from '../../shared/maintenance/tags/tags.ts'
import { avroType, readAvro } from '../support/peer-reader.ts'
import { locationsIn, memoryPorts } from '../support/ports.ts'
import { encodeVector, range, rowsWith, TestTable } from '../support/test-table.ts'
import { avroFile, convertAvro, mutateAvro } from './avro-parts.ts'
import { fuzz, mutateBytes, mutateJson } from './mutate.ts'

const FIELDS = [
  ['id', 'int'],
  ['region', 'string'],
  ['note', 'string'],
  ['at', 'timestamptz'],
  ['price', 'double'],
  ['day', 'date'],
].map(([name, type], i) => ({ id: i + 1, name, type, required: i === 0 }))

/** Every file of a small table with deletes, a tag and statistics. */
async function soundTable(formatVersion) {
  const table = await TestTable.create({ formatVersion, fields: FIELDS, partitionBy: 'region' })
  const [first] = await table.appendMany(2)
  const positions =
    formatVersion === 3 ? await table.deletionVectors([first, [1]]) : [await table.positionDeleteFile([first, [1]])]
  const id = await table.commit([...positions, await table.equalityDeleteFile(rowsWith([4]))])
  await table.edit((json) => {
    json.refs.kept = { 'snapshot-id': id, type: 'tag' }
    json.statistics = [{ 'snapshot-id': id, 'statistics-path': `${table.name}/metadata/a.stats` }]
  })
  const { store, catalog } = table.ports
  const files = new Map()
  for (const location of await locationsIn(store, table.name)) files.set(location, await store.read(location))
  const manifests = (await table.entries()).map(({ manifest }) => manifest.manifest_path)
  const list = (await table.snapshot())['manifest-list']
  return { table, files, manifests, list, current: await catalog.currentLocation(table.name) }
}

const TABLES = [await soundTable(2), await soundTable(3)]

/** Damage that a parser lets through must not trip the jobs behind it either. Throws the first job's refusal. */
async function maintainWith({ table: { name: table }, files }, location, bytes) {
  const ports = memoryPorts({ seed: 2 })
  for (const file of new Map(files).set(location, bytes)) await ports.store.write(...file)
  ports.clock.advance(30 * 86_400_000)
  const jobs = [
    () => listTags(ports, table),
    () => compactTable(ports, { table, rewriteAll: true, where: "id >= 0 AND region < 'z'" }),
    () => rewriteManifests(ports, { table }),
    () => expireSnapshots(ports, { table, automatic: true, settings: { 'firn.expiry.older-than': '1d' } }),
    () => removeOrphans(ports, { table }),
  ]
  const errors = []
  for (const job of jobs) await job().catch((error) => errors.push(error))
  if (errors.length > 0) throw errors.find((error) => !(error instanceof FirnError)) ?? errors[0]
}

test('manifests and manifest lists', () =>
  fuzz(120, async (dice) => {
    const sound = dice.pick(TABLES)
    const location = dice.pick([sound.list, ...sound.manifests])
    return maintainWith(sound, location, await mutateAvro(dice, sound.files.get(location)))
  }))

test('the fields of table metadata', () =>
  fuzz(60, (dice) => {
    const sound = dice.pick(TABLES)
    const json = mutateJson(dice, parseJson(String(Buffer.from(sound.files.get(sound.current)))))
    return maintainWith(sound, sound.current, Buffer.from(formatJson(json)))
  }))

test('the bytes of table metadata, which is written back as it was read', () =>
  fuzz(500, (dice) => {
    const { files, current } = dice.pick(TABLES)
    const bytes = dice.chance(0.2) ? gzipSync(files.get(current)) : files.get(current)
    const text = metadataText(current, mutateBytes(dice, bytes))
    expect(JSON.parse(formatJson(parseMetadata(text, current).json))).toEqual(JSON.parse(text))
  }))

test("firn's own notes", () =>
  fuzz(20, async (dice) => {
    const [sound] = TABLES
    const stamp = { version: 1, tableUuid: (await sound.table.load()).uuid, untilMs: 2e12 }
    const note = dice.pick([
      { ...stamp, kind: 'rewrite', snapshotId: '1', startedMs: 1 },
      { ...stamp, kind: 'expiry', snapshots: [{ id: '1', manifestList: sound.list, manifests: [] }], statistics: [] },
    ])
    const location = `${sound.table.name}/metadata/_firn-note.json`
    return maintainWith(sound, location, Buffer.from(JSON.stringify(mutateJson(dice, note))))
  }))

test('Avro data files', () => {
  const types = [
    'long',
    ['null', 'string'],
    { type: 'array', items: ['null', 'double'], 'element-id': 10 },
    { type: 'map', values: { type: 'array', items: 'boolean', 'element-id': 13 }, 'key-id': 11, 'value-id': 12 },
    { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 },
    { type: 'fixed', name: 'two', size: 2 },
    ['null', { type: 'record', name: 'inner', fields: [{ name: 'x', type: 'int', 'field-id': 14 }] }],
  ]
  const fields = types.map((type, i) => ({ name: 'abcdefg'[i], type, 'field-id': i + 1 }))
  const schema = { type: 'record', name: 'row', fields }
  const two = Buffer.of(1, 2)
  const row = { a: 5n, b: 'text', c: [1.5, null], d: { key: [true, false] }, e: two, f: two, g: { x: 7 } }
  const record = avroType(schema).toBuffer(row)
  const sound = avroFile({ schema, blocks: [[3, Buffer.concat([record, record, record])]] })
  return fuzz(600, async (dice) => convertAvro(await mutateAvro(dice, sound), 3))
})

test('deletion vectors, whose rows are those that CRoaring finds', () => {
  const sets = [[1, 5, 70_000], range(10, 300), range(0, 4200).map((i) => i * 2), [...range(0, 99), 66_000, 66_002]]
  const vectors = sets.map((positions) => ({ count: positions.length, blob: encodeVector(positions) }))
  return fuzz(1000, (dice) => {
    const { count, blob } = dice.pick(vectors)
    const bigEndian = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse()
    const body = mutateBytes(dice, blob.subarray(4, -4))
    // Mostly with a fitting length and checksum, or the bitmap would never be reached.
    const damaged = dice.chance(0.2)
      ? mutateBytes(dice, blob)
      : Buffer.concat([bigEndian(body.length), body, bigEndian(crc32(body))])
    const rows = new RowSet(100_000)
    readDeletionVector('/in.puffin', damaged, count, rows)
    const bitmap = RoaringBitmap32.deserialize(damaged.subarray(20, -4), true)
    const expected = damaged.readUInt32LE(16) === 0 ? bitmap.toArray().filter((row) => row < rows.rows) : []
    expect([...rows.positions()].join()).toBe(expected.join())
  })
})

test('filters', async () => {
  const { table } = TABLES[0]
  const metadata = await table.load()
  const reader = new ManifestReader(table.ports.store, metadata)
  const [{ file }] = await reader.entries((await reader.manifests(headOf(metadata, 'main')))[0])
  const filters = [
    "region = 'eu' AND ( id < 5 OR NOT id BETWEEN 1 AND 9 )",
    "`note` NOT LIKE 'a\\_%' OR note IS NOT NULL",
    "at >= TIMESTAMP '2026-01-31 12:00:00.5+01:00' AND day IN ( DATE '2026-02-28' , '1969-12-31' )",
    '-1.5e3 <= price AND id <> 7L',
  ]
  const words = [...filters.flatMap((filter) => filter.split(' ')), '1e999', "'9999999-12-31'", "'NaN'", "'", '.', '']
  await fuzz(2000, (dice) => {
    const sound = dice.pick(filters)
    const text = dice.chance(0.5)
      ? String(mutateBytes(dice, sound))
      : sound.replace(/\S+/g, (word) => (dice.chance(0.1) ? dice.pick(words) : word))
    fileMayMatch(bindFilter(metadata.schema, text), metadata.specs.get(0), file)
  })
})

test.each([
  ['of no known status', { status: 3 }],
  ['of no known content', { content: 3 }],
  ['that calls a delete file data', { content: 0 }],
])('an entry %s is not passed over', async (_, { status = 1, content = 2 }) => {
  const { table, files, manifests } = TABLES[0]
  const { header, records } = readAvro(files.get(manifests.at(-1)))
  const schema = JSON.parse(header['avro.schema'])
  const encode = (entry) => avroType(schema).toBuffer({ ...entry, status, data_file: { ...entry.data_file, content } })
  const damaged = avroFile({ header, schema, blocks: [[records.length, Buffer.concat(records.map(encode))]] })
  await expect(maintainWith({ table, files }, manifests.at(-1), damaged)).rejects.toEqual(
    expect.objectContaining({ name: DamagedFileError.name, message: expect.stringContaining('impossible status') }),
  )
})
