import { describe, expect, test } from 'vitest'
import { bytes, count, record } from '../../../../shared/avro/codecs.ts'
import { AvroFileWriter, readAvroFile, readAvroHeader } from '../../../../shared/avro/container.ts'
import { FirnError } from '../../../../shared/base/errors.ts'
import { loadTable } from '../../../../shared/iceberg/table.ts'
import { hashOf, indexLocation, readIndex, writeIndex } from '../../../../shared/maintenance/expiry/index-file.ts'
import { readMarkers } from '../../../../shared/maintenance/markers/markers.ts'
import { removeOrphans } from '../../../../shared/maintenance/orphans/remove.ts'
import { memoryPorts, seededRandom } from '../../../support/ports.ts'
import { range, TestTable } from '../../../support/test-table.ts'
import { changesSince, DAY, exists, expire, head, snapshotIds, withStore } from './support.ts'

const INDEX = indexLocation('s3://lake/db/events/metadata/v1.metadata.json')
const keeping = (table, count, request) =>
  expire(table, { ...request, overrides: { 'firn.expiry.retain-last': String(count) } })
const loaded = (table) => loadTable(table.ports.catalog, table.name)

/** Expiry reads no data file, so one byte stands for it. */
async function dataFile({ ports, name }, file = `${ports.random.uuid()}.parquet`) {
  const path = `${name}/data/${file}`
  await ports.store.write(path, Uint8Array.of(1))
  return { content: 0, path, format: 'PARQUET', specId: 0, partition: [], recordCount: 1, size: 1 }
}
const dataFiles = (table, count) => Promise.all(range(0, count).map(() => dataFile(table)))

/** Commits a file at a time, and replaces every four by one. */
async function stream(table, commits) {
  let small = []
  for (const at of range(0, commits)) {
    const file = await dataFile(table)
    await (at % 5 < 4 ? table.commit([file]) : table.rewrite({ remove: small, add: [file] }))
    small = at % 5 < 4 ? [...small, file] : []
  }
}

/** An index that exists is kept up, however short the history. */
async function indexedTable(options) {
  const table = await TestTable.create(options)
  await table.ports.store.write(INDEX, new Uint8Array())
  return table
}

function counting(table) {
  const calls = []
  const count =
    (method) =>
    (real, ...args) => {
      calls.push({ method, location: args[0] })
      return real(...args)
    }
  const methods = ['read', 'readRange', 'stat', 'write', 'list', 'listFolders', 'delete']
  return { calls, ports: withStore(table, Object.fromEntries(methods.map((method) => [method, count(method)]))) }
}
const avroReads = (calls) =>
  calls.flatMap(({ method, location }) => (method === 'read' && /[^x]\.avro$/.test(location) ? location : []))

test('the requests of an expiry follow what is new, and not what is retained', async () => {
  const requests = []
  for (const retained of [40, 120]) {
    const table = await TestTable.create()
    await table.commit(await dataFiles(table, 70))
    await stream(table, retained + 10)
    await keeping(table, retained)
    await stream(table, 10)
    const { calls, ports } = counting(table)
    const report = await keeping(table, retained, { ports })
    expect(report.snapshotIds).toHaveLength(10)
    expect(report.files.filter((each) => each.includes('/data/'))).toHaveLength(8)
    // The 10 new lists and their 14 manifests, and the 2 manifests that expire with more paths than the index keeps.
    // And before the commit, the list of the snapshot that loses its parent, and its 3 manifests that are as new.
    expect(avroReads(calls)).toHaveLength(30)
    expect(calls.filter(({ method, location }) => method === 'stat' && location.endsWith('.avro'))).toEqual([])
    requests.push(calls.length)
  }
  expect(requests[1]).toBe(requests[0])
})

test('a short history and a dry run write no index, and no other job minds one', async () => {
  const table = await TestTable.create()
  await stream(table, 40)
  await keeping(table, 38, { dryRun: true })
  expect(await exists(table, INDEX)).toBe(false)
  await keeping(table, 38)
  expect(readAvroHeader(INDEX, await table.ports.store.read(INDEX)).has('avro.schema')).toBe(true)
  expect(await readMarkers(table.ports.store, await loaded(table))).toEqual([])
  table.ports.clock.advance(9 * DAY)
  expect(await removeOrphans(table.ports, { table: table.name })).toMatchObject({ filesDeleted: 0, leftAlone: [] })

  await table.ports.store.delete([INDEX])
  await keeping(table, 20)
  expect(await exists(table, INDEX)).toBe(false)
})

test('the hash is that of stored indexes, and of every spelling', () => {
  expect(['s3://a/b c.parquet', '/x//b+c.parquet', 'b%2520c.parquet'].map(hashOf)).toEqual(Array(3).fill(-939939778))
})

describe.each([
  ['paths', 0],
  ['hashes', 70],
])('with the %s of a retained manifest in the index', (_, others) => {
  /** A file is removed, and a twin is added later. The next expiry takes the last snapshot from before the removal. */
  async function prepared(twinOf = (file) => file, name = undefined) {
    const table = await indexedTable()
    const [file, doomed] = [await dataFile(table, name), await dataFile(table)]
    await table.commit(await dataFiles(table, 1))
    await table.commit([file, doomed])
    await table.rewrite({ remove: [file, doomed] })
    const twin = await twinOf(file, table)
    const before = await table.objects()
    await table.commit([twin, ...(await dataFiles(table, others))])
    const list = (await table.snapshot())['manifest-list']
    const manifest = (await changesSince(table, before)).added.find((each) => /-m\d+\.avro$/.test(each))
    await table.rewrite({ remove: [twin] })
    await keeping(table, 4)
    const left = () => Promise.all([file, doomed].map(({ path }) => exists(table, path)))
    return { table, store: table.ports.store, file, list, manifest, left }
  }

  test('a file that came back stays, though it has left again', async () => {
    const { table, left } = await prepared()
    expect((await keeping(table, 3)).leftAlone).toEqual([])
    expect(await left()).toEqual([true, false])
  })

  test('a namesake stays, and is reported', async () => {
    const { table, file, left } = await prepared((_, table) => dataFile(table, 'x/a%20b.parquet'), 'a b.parquet')
    expect((await keeping(table, 3)).leftAlone).toEqual([
      { subject: file.path, reason: expect.stringMatching(/spell/) },
    ])
    expect(await left()).toEqual([true, false])
  })

  test('a file that only shares a hash is deleted', async () => {
    expect(hashOf('plumless')).toBe(hashOf('buckeroo'))
    const { table, left } = await prepared((_, table) => dataFile(table, 'buckeroo'), 'plumless')
    await keeping(table, 3)
    expect(await left()).toEqual([false, false])
  })

  test('a file that came back stays, though an earlier manifest has another of its hash', async () => {
    const table = await indexedTable()
    const file = await dataFile(table, 'plumless')
    await table.commit(await dataFiles(table, 1))
    await table.commit([file])
    await table.rewrite({ remove: [file] })
    for (const each of [await dataFile(table, 'buckeroo'), file])
      await table.commit([each, ...(await dataFiles(table, others))])
    for (const count of [4, 3]) await keeping(table, count)
    expect(await exists(table, file.path)).toBe(true)
  })

  describe.each(['list', 'manifest'])('nothing is deleted once its %s', (kind) => {
    test.each([
      ['is gone', (store, location) => store.delete([location])],
      ['is cut short', async (store, location) => store.write(location, (await store.read(location)).subarray(0, -1))],
      ['is overwritten', async (store, location) => store.write(location, (await store.read(location)).fill(0))],
    ])('%s', async (_, spoil) => {
      const { table, store, left, ...files } = await prepared()
      await spoil(store, files[kind])
      await expect(keeping(table, 3)).rejects.toThrow(files[kind])
      expect(await left()).toEqual([true, true])
    })
  })

  /** Makes the index deny that any retained manifest has files, as the worst of wrong ones would. */
  async function lying(table, writtenFor) {
    const index = await readIndex(table.ports.store, await loaded(table))
    for (const each of index.manifests) each.content = { ...each.content, hashes: new Uint8Array(), files: [] }
    await writeIndex(table.ports.store, writtenFor, index)
  }

  test.each([
    ['absent', (store) => store.delete([INDEX])],
    ['cut short', async (store) => store.write(INDEX, (await store.read(INDEX)).subarray(0, -20))],
    ['no Avro', (store) => store.write(INDEX, Buffer.from('{}'))],
    ['another Avro file', async (store, { list }) => store.write(INDEX, await store.read(list))],
    [
      "another table's",
      async (_, { table }) => {
        const ours = await loaded(table)
        await lying(table, { ...ours, metadata: { ...ours.metadata, uuid: 'another' } })
      },
    ],
    ['of a later version', (store) => editEnvelope(store, (stored) => ({ ...stored, version: 2 }))],
    [
      'changed under its checksum',
      async (store, { table }) => {
        const { checksum } = await editEnvelope(store, (stored) => stored)
        await lying(table, await loaded(table))
        await editEnvelope(store, (stored) => ({ ...stored, checksum }))
      },
    ],
  ])('an index that is %s leads to the full proof', async (_, spoil) => {
    const setup = await prepared()
    await spoil(setup.store, setup)
    const { calls, ports } = counting(setup.table)
    await keeping(setup.table, 3, { ports })
    expect(avroReads(calls)).toEqual(expect.arrayContaining([setup.list, setup.manifest]))
    expect(await setup.left()).toEqual([true, false])
  })

  test('an index that can be neither read nor written costs only a warning', async () => {
    const { table, left } = await prepared()
    const refuse = (real, location, ...rest) =>
      location === INDEX ? Promise.reject(new FirnError('denied')) : real(location, ...rest)
    const report = await keeping(table, 3, { ports: withStore(table, { read: refuse, write: refuse }) })
    expect(report).toMatchObject({
      outcome: 'expired',
      warnings: [expect.stringMatching(/index was not saved.*denied/)],
    })
    expect(await left()).toEqual([true, false])
  })

  test('a store that knows no times gets the full proof', async () => {
    const { table, list, manifest } = await prepared()
    const { calls, ports } = counting(table)
    async function* timeless(real, ...args) {
      for await (const file of real(...args)) yield { ...file, modifiedMs: 0 }
    }
    for (const count of [3, 2]) await keeping(table, count, { ports: withStore({ ports }, { list: timeless }) })
    const reads = [list, manifest].map((file) => avroReads(calls).filter((each) => each === file).length)
    // Each is read once more, when its snapshot loses its parent.
    expect(reads).toEqual([3, 3])
  })
})

async function editEnvelope(store, change) {
  const codec = record('e', { version: [1, 'version', count], checksum: [2, 'sum', bytes], body: [3, 'body', bytes] })
  const [stored] = await readAvroFile(INDEX, await store.read(INDEX), codec)
  const writer = new AvroFileWriter(INDEX, codec, {})
  writer.add(change(stored))
  await store.write(INDEX, writer.finish())
  return stored
}

/** By the peer reader. */
async function neededFiles(table) {
  const entries = await Promise.all((await snapshotIds(table)).map((id) => table.entries(id)))
  return entries.flat().flatMap(({ status, path }) => (status === 2 ? [] : path))
}

const SEEDS = Number(process.env.FUZZ_SCALE ?? 1) * 4

test.each(range(0, SEEDS))('random history %i loses the same files with the index as without', async (seed) => {
  const random = seededRandom(seed + 1000)
  const pick = (items) => items[Math.floor(random.fraction() * items.length)]
  const table = await indexedTable({ ports: memoryPorts({ seed }), formatVersion: pick([1, 2]) })
  const { store } = table.ports
  const [files, indexes] = [await dataFiles(table, 3), []]
  await table.commit(files)
  await table.setRef('side', await head(table))
  const add = async (count) => {
    const added = await dataFiles(table, count)
    files.push(...added.slice(0, 2))
    await table.commit(added, { branch: pick(['main', 'main', 'side']) })
  }
  const acts = [
    () => add(1),
    () => add(pick([2, 70])),
    () => table.rewrite({ remove: [pick(files), pick(files), files.at(-1)], branch: pick(['main', 'main', 'side']) }),
    () => table.rewrite({ remove: files.slice(-4) }),
    async (file = pick(files)) => (await exists(table, file.path)) && table.commit([file]),
    async () => table.commit([await dataFile(table, `${files.length}/${pick(files).path.split('/').at(-1)}`)]),
    async () => table.setRef(pick(['main', 'side']), pick(await snapshotIds(table))),
    async () => table.setRef(pick(['a', 'b']), pick(await snapshotIds(table)), { type: 'tag' }),
    // An expiry that raced with later ones writes its index last.
    () => indexes.length > 0 && store.write(INDEX, pick(indexes)),
  ]
  const withoutIndex = withStore(table, { read: (real, location) => real(location === INDEX ? `${INDEX}-` : location) })
  const outcomeOf = (report) => [report.files.toSorted(), report.bytesDeleted, report.filesLeftAlone]
  let deleted = 0
  for (const _ of range(0, 12)) {
    for (const _ of range(0, 5)) await pick(acts)()
    const count = pick([2, 4, 8])
    let deletes = pick([0, 1, 2, 9, 9, 9])
    if (deletes < 9) {
      const dying = (real, batch) => (deletes-- > 0 ? real(batch) : Promise.reject(new Error('killed')))
      const killed = keeping(table, count + 1, { ports: withStore(table, { delete: dying }) })
      await killed.catch((error) => expect(error.message).toBe('killed'))
    }
    const expected = await keeping(table, count, { ports: withoutIndex, dryRun: true })
    expect(outcomeOf(await keeping(table, count))).toEqual(outcomeOf(expected))
    expect(await table.objects()).toEqual(expect.arrayContaining(await neededFiles(table)))
    deleted += expected.files.filter((each) => each.includes('/data/')).length
    indexes.push(await store.read(INDEX))
  }
  expect(deleted).toBeGreaterThan(0)
})
