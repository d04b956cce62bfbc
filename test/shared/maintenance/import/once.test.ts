// Each source file reaches the table exactly once.
import { gunzipSync, gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { rollbackTable } from '../../../../shared/maintenance/rollback/rollback.ts'
import { intercept } from '../../../support/ports.ts'
import { range } from '../../../support/test-table.ts'
import { everyJob, JOBS } from '../every-job.ts'
import { ID, lake, lines, SOURCE, TABLE } from './support.ts'

const LEDGER = `${TABLE}/metadata/_imported`
const UUID = '0a1b2c3d-0a1b-4c3d-8a1b-0a1b2c3d4e5f'
const pointer = async (table) => (await table.json()).properties['firn.import.ledger']

test('a second run adds only the new files, also after every job has run', async () => {
  const { run, put, table, stored } = await lake({ 'a.json': lines(1, 2) })
  expect(await run(ID)).toMatchObject({ outcome: 'committed', createsTable: true, filesImported: 1, rowsAdded: 2 })
  expect(await run()).toMatchObject({ outcome: 'nothing', filesImportedBefore: 1, snapshotIds: [] })
  for (const id of range(3, 9)) {
    await put({ [`${id}.json`]: lines(id) })
    expect(await run()).toMatchObject({ createsTable: false, filesImported: 1, filesImportedBefore: id - 2 })
  }
  const source = await stored(SOURCE)
  const { compaction } = await everyJob(table, range(1, 9))
  expect(compaction.filesRemoved).toBe(7)
  await JOBS.orphans(table)
  expect((await table.json()).snapshots).toHaveLength(1)
  expect(await stored(SOURCE)).toEqual(source)

  await put({ 'z.json': lines(9) })
  expect(await run()).toMatchObject({ filesImported: 1, filesImportedBefore: 7 })
  expect(await table.ids()).toEqual(range(1, 10))
})

test('the ledger stays a few files over many runs', async () => {
  const { run, put, table, stored } = await lake()
  for (const id of range(0, 70)) {
    await put({ [`${id}.json`]: lines(id) })
    await run(ID)
    expect((await stored(LEDGER)).length).toBeLessThanOrEqual(6)
  }
  expect(await run()).toMatchObject({ outcome: 'nothing', filesImportedBefore: 70 })
  expect(await table.ids()).toEqual(range(0, 70))
})

test('a run that dies at any request is made good by the next', async () => {
  for (let fatal = 0, isDead = true; isDead; fatal++) {
    const { run, put, table, ports } = await lake({ 'p=1/a.json': lines(1) })
    if (fatal % 2 === 1) await run(ID)
    await put({ 'p=1/b.json': lines(2), 'p=2/c.json': lines(3) })
    let left = fatal >> 1
    isDead = false
    // The fatal request takes effect and is never answered. No later one arrives.
    const dying = async (real, ...args) => {
      if (isDead) throw new Error('killed')
      const result = await real(...args)
      isDead ||= left-- === 0
      if (isDead) throw new Error('killed')
      return result
    }
    const store = intercept(ports.store, { read: dying, stat: dying, write: dying, delete: dying })
    const catalog = intercept(ports.catalog, {
      load: dying,
      create: dying,
      commit: (...call) => dying(...call).catch(() => ({ kind: 'unknown', reason: 'killed' })),
    })
    await run(ID, { ...ports, store, catalog }).catch(() => {})
    await run(ID)
    expect(await table.ids(), `request ${fatal}`).toEqual([1, 2, 3])
    isDead ||= fatal < 20
  }
})

test('a long import commits on the way, and a bad file stops it there', async () => {
  const files = Object.fromEntries(range(0, 502).map((id) => [`p=${1000 + id}/a.json`, lines(id)]))
  const { run, put, table, ports, stored } = await lake({ ...files, 'p=1501/b.json': '{"id":1}\n{"id":"x"}\n' })
  const slow = { ...ID, onProgress: () => ports.clock.advance(100) }
  await expect(run(slow)).rejects.toThrow(/p=1501\/b\.json: line 2.*id.*500 earlier files had been/)
  expect(await table.ids()).toEqual(range(0, 500))
  expect(await stored(`${TABLE}/data`)).toHaveLength(500)
  await put({ 'p=1501/b.json': lines(502) })
  expect(await run(slow)).toMatchObject({ filesImported: 3, filesImportedBefore: 500 })
  expect(await table.ids()).toEqual(range(0, 503))
}, 60_000)

describe('beside other commits', () => {
  const interrupted = (ports, other) => {
    let calls = 0
    const commit = async (real, ...args) => {
      if (calls++ === 0) await other()
      return real(...args)
    }
    return { ...ports, catalog: intercept(ports.catalog, { commit }) }
  }

  test('two imports of the same files add them once, and the loser leaves nothing', async () => {
    const { run, put, table, ports, stored } = await lake({ 'a.json': lines(1) })
    await run(ID)
    await put({ 'b.json': lines(2) })
    let winner = []
    const other = async () => {
      await run()
      winner = await stored()
    }
    const report = await run({}, interrupted(ports, other))
    expect(report).toMatchObject({ outcome: 'conflict', filesImported: 0 })
    expect(await table.ids()).toEqual([1, 2])
    expect(await stored(`${TABLE}/data`)).toHaveLength(2)
    expect(await stored(LEDGER)).toEqual([await pointer(table)])
    expect(winner).toEqual(expect.arrayContaining(await stored()))
  })

  test('two imports of other folders both land, and both are remembered', async () => {
    const { run, put, table, ports } = await lake({ 'a.json': lines(1) })
    const second = { source: 's3://raw/more' }
    await put({ 'b.json': lines(2) }, second.source)
    expect(
      await run(
        ID,
        interrupted(ports, () => run(second)),
      ),
    ).toMatchObject({ outcome: 'committed' })
    expect([(await run()).outcome, (await run(second)).outcome]).toEqual(['nothing', 'nothing'])
    expect(await table.ids()).toEqual([1, 2])
  })

  test('files are written again if a rival creates the table with other field ids', async () => {
    const { run, put, table, ports, stored } = await lake({ 'a.json': '{"id":1,"n":10}' })
    await put({ 'b.json': '{"id":2,"n":20}' }, 's3://raw/more')
    const create = async (real, ...args) => {
      await run({ source: 's3://raw/more', schema: 'n int, id int' })
      return real(...args)
    }
    const report = await run({ schema: 'id int, n int' }, { ...ports, catalog: intercept(ports.catalog, { create }) })
    expect(report).toMatchObject({ outcome: 'committed', createsTable: false })
    expect(await table.rows()).toEqual([
      { id: 1, n: 10 },
      { id: 2, n: 20 },
    ])
    expect(await stored(`${TABLE}/data`)).toHaveLength(2)
  })

  test('a commit in doubt keeps its files', async () => {
    const { run, table, ports } = await lake({ 'a.json': lines(1) })
    const delayed = []
    const commit = async (real, ...args) => {
      delayed.push(() => real(...args))
      return { kind: 'unknown', reason: 'timed out' }
    }
    const report = await run(ID, { ...ports, catalog: intercept(ports.catalog, { commit }) })
    expect(report.outcome).toBe('unknown')
    await delayed[0]()
    expect((await run()).outcome).toBe('nothing')
    expect(await table.ids()).toEqual([1])
  })
})

describe('a source that changes', () => {
  test.each([
    ['size', lines(1, 2)],
    ['time', lines(3)],
  ])('a file of another %s is reported and not added', async (_, content) => {
    const { run, put, table, ports } = await lake({ 'a.json': lines(1) })
    await run(ID)
    ports.clock.advance(5000)
    await put({ 'a.json': content })
    expect(await run()).toMatchObject({
      outcome: 'nothing',
      leftAlone: [{ subject: `${SOURCE}/a.json`, reason: expect.stringContaining('has changed') }],
    })
    expect(await table.ids()).toEqual([1])
  })

  test.each([
    ['in a value', '7\n12', '7\n1234\n'],
    ['in a quote', '7\n"12', '7\n"1234"\n'],
  ])('a file that was cut %s while it grew waits for the next run', async (_, half, whole) => {
    const { run, put, table, ports, stored } = await lake({ 'a.csv': '1\n', 'b.csv': half })
    const stat = async (real, location) => {
      if (location.endsWith('b.csv')) await put({ 'b.csv': whole })
      return real(location)
    }
    const report = await run(ID, { ...ports, store: intercept(ports.store, { stat }) })
    expect(report.leftAlone).toEqual([
      { subject: `${SOURCE}/b.csv`, reason: expect.stringContaining('while it was read') },
    ])
    expect(await table.ids()).toEqual([1])
    expect(await stored(`${TABLE}/data`)).toHaveLength(1)
    await run()
    expect(await table.ids()).toEqual([1, 7, 1234])
  })

  test('an overwritten partition is warned of', async () => {
    const { run, put, ports } = await lake({ 'p=1/a.json': lines(1), 'p=2/a.json': lines(2) })
    await run(ID)
    await ports.store.delete([`${SOURCE}/p=1/a.json`])
    await put({ 'p=2/b.json': lines(3) })
    expect((await run()).warnings).toEqual([])
    await put({ 'p=1/b.json': lines(1) })
    expect((await run()).warnings).toEqual([expect.stringContaining(`such as ${SOURCE}/p=1.`)])
  })

  test("a copy of Spark's file is not added, but a namesake of Hive's is", async () => {
    const { run, put, table } = await lake({ [`p=1/part-0-${UUID}.json`]: lines(1), 'p=1/000000_0': lines(2) })
    await run(ID)
    await put({ [`p=1/part-0-${UUID}.json`]: lines(1), 'p=1/000000_0': lines(3) }, 's3://moved/events')
    const { leftAlone } = await run({ source: 's3://moved/events' })
    expect(leftAlone.map(({ reason }) => reason)).toEqual([`it is a copy of a file that was imported from ${SOURCE}/`])
    expect(await table.ids()).toEqual([1, 2, 3])
  })

  test.each([
    ['another scheme', SOURCE, 's3a://raw/events'],
    ['one partition', SOURCE, `${SOURCE}/p=1`],
    ['one file', SOURCE, `${SOURCE}/p=1/a.json`],
    ['a partition, and then all', `${SOURCE}/p=1`, SOURCE],
  ])('the same files named by %s are not new', async (_, first, second) => {
    const { run, table } = await lake({ 'p=1/a.json': lines(1) })
    await run({ ...ID, source: first })
    expect(await run({ source: second })).toMatchObject({ outcome: 'nothing', filesImportedBefore: 1 })
    expect(await table.rows()).toEqual([{ id: 1, p: '1' }])
  })
})

describe('after a rollback', () => {
  async function twoImports(formatVersion = 2) {
    const made = await lake({ 'a.json': lines(1) })
    const fields = [{ id: 1, name: 'id', type: 'int', required: false }]
    await made.table.constructor.create({ ports: made.ports, fields, formatVersion })
    const [first] = (await made.run()).snapshotIds
    await made.put({ 'b.json': lines(2) })
    const [second] = (await made.run()).snapshotIds
    const goTo = (name) => rollbackTable(made.ports, { table: TABLE, target: { name } })
    return { ...made, first, second, goTo }
  }

  test.each([1, 2, 3])('the undone files are imported again, once (v%i)', async (version) => {
    const { run, table, first, goTo } = await twoImports(version)
    expect((await goTo(first)).warnings).toEqual([expect.stringContaining(`run it before snapshot ${first} expires`)])
    expect(await run()).toMatchObject({ filesImported: 1, warnings: [expect.stringContaining('rolled back')] })
    await JOBS.expiry(table)
    expect(await run()).toMatchObject({ outcome: 'nothing', warnings: [] })
    expect(await table.ids()).toEqual([1, 2])
  })

  test('going forward again does not add them twice', async () => {
    const { run, table, first, second, goTo } = await twoImports()
    await goTo(first)
    await run()
    await goTo(second)
    expect((await run()).outcome).toBe('nothing')
    expect(await table.ids()).toEqual([1, 2])
  })

  test('it is remembered when the proof has expired', async () => {
    const { run, put, table, first, goTo } = await twoImports()
    await goTo(first)
    await put({ 'c.json': lines(3) }, 's3://raw/more')
    await run({ source: 's3://raw/more' })
    await JOBS.expiry(table)
    await run()
    expect(await table.ids()).toEqual([1, 2, 3])
  })

  test('a tagged old snapshot is no sign of one', async () => {
    const { run, table, first } = await twoImports()
    await table.edit((json) => Object.assign(json.refs, { old: { 'snapshot-id': BigInt(first), type: 'tag' } }))
    await table.append([{ id: 3 }])
    await JOBS.expiry(table)
    expect((await table.json()).snapshots).toHaveLength(2)
    expect((await run()).outcome).toBe('nothing')
  })
})

describe('the ledger', () => {
  test.each([
    ['missing', (store, at) => store.delete([at]), /cannot tell which files.*does not exist/],
    ['cut short', async (store, at) => store.write(at, (await store.read(at)).subarray(0, 40)), /damaged/],
    ['from a later release', (store, at) => store.write(at, gzipSync('{"version":2}')), /has version 2/],
  ])('stops the import if it is %s', async (_, spoil, message) => {
    const { run, table, ports } = await lake({ 'a.json': lines(1) })
    await run(ID)
    await spoil(ports.store, await pointer(table))
    await expect(run()).rejects.toThrow(message)
    expect(await table.ids()).toEqual([1])
  })

  test('has this stored form', async () => {
    const { run, table, ports } = await lake({ 'a.json': lines(1) })
    const { snapshotIds } = await run(ID)
    const { size, modifiedMs } = await ports.store.stat(`${SOURCE}/a.json`)
    const files = [[`${SOURCE}/a.json`, size, modifiedMs]]
    expect(JSON.parse(gunzipSync(await ports.store.read(await pointer(table))))).toEqual({
      version: 1,
      tableUuid: (await table.load()).uuid,
      earlier: [],
      undone: [],
      commits: [{ snapshotId: snapshotIds[0], sequenceNumber: 1, timestampMs: expect.any(Number), files }],
    })
  })

  test('of another table, whose properties were copied, is neither believed nor deleted', async () => {
    const { run, table, ports } = await lake({ 'a.json': lines(1) })
    await run(ID)
    const { properties, schemas } = await table.json()
    const location = 's3://lake/db/twin'
    const twin = await table.constructor.create({ ports, location, properties, fields: schemas[0].fields })
    await run({ table: location })
    expect(await twin.ids()).toEqual([1])
    expect((await run()).outcome).toBe('nothing')
  })

  test('is kept where the user says from then on, but not in the source', async () => {
    const { run, put, stored } = await lake({ 'a.json': lines(1) })
    await expect(run({ ...ID, ledgerFolder: `${SOURCE}/_ledger` })).rejects.toThrow('lies in the source')
    await run({ ...ID, ledgerFolder: 's3://ops/ledgers' })
    await put({ 'b.json': lines(2) })
    await run()
    expect(await stored(LEDGER)).toEqual([])
    expect(await stored('s3://ops/ledgers')).toHaveLength(1)
    expect(await run()).toMatchObject({ outcome: 'nothing', filesImportedBefore: 2 })
  })

  test('moves whole to a new metadata folder', async () => {
    const { run, put, table, stored, ports } = await lake(
      Object.fromEntries(range(0, 5).map((id) => [`${id}.json`, lines(id)])),
    )
    await run(ID)
    const elsewhere = 's3://old/_imported/a.json.gz'
    await ports.store.write(elsewhere, await ports.store.read(await pointer(table)))
    await table.edit((json) => Object.assign(json.properties, { 'firn.import.ledger': elsewhere }))
    await put({ '5.json': lines(5) })
    await run()
    expect(await stored('s3://old')).toEqual([elsewhere])
    await ports.store.delete([elsewhere])
    expect(await run()).toMatchObject({ outcome: 'nothing', filesImportedBefore: 6 })
  })
})
