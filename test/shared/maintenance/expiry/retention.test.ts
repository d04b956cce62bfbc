import { describe, expect, test } from 'vitest'
import { loadTable } from '../../../../shared/iceberg/table.ts'
import { compactTable } from '../../../../shared/maintenance/compaction/run.ts'
import { expireSnapshots } from '../../../../shared/maintenance/expiry/expire.ts'
import { withSnapshotPin } from '../../../../shared/maintenance/markers/snapshot-pin.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { DAY, exists, expectOnlyReachable, expire, head, MINUTE, snapshotIds, withCatalog } from './support.ts'

const compact = (table, ports = table.ports) => compactTable(ports, { table: table.name, rewriteAll: true })
const add = async (table, id, options) => String(await table.commit([await table.dataFile(rowsWith([id]))], options))

describe("Iceberg's rules", () => {
  test('the table properties give the age and the count, and a flag beats them', async () => {
    const properties = { 'history.expire.max-snapshot-age-ms': `${DAY}`, 'history.expire.min-snapshots-to-keep': '3' }
    const table = await TestTable.create({ properties })
    await table.appendMany(5)
    expect((await expireSnapshots(table.ports, { table: table.name })).outcome).toBe('nothing')
    table.ports.clock.advance(2 * DAY)
    expect((await expireSnapshots(table.ports, { table: table.name })).snapshotIds).toHaveLength(2)
    expect((await expire(table, { overrides: { 'firn.expiry.retain-last': '2' } })).snapshotIds).toHaveLength(1)
    expect(await table.ids()).toEqual(range(0, 15))
    await expectOnlyReachable(table)
  })

  test('a tag that ages out takes no live file with it', async () => {
    const table = await TestTable.create()
    await table.setRef('short', await add(table, 0), { type: 'tag', 'max-ref-age-ms': MINUTE })
    const [a, b] = [await table.dataFile(rowsWith([1])), await table.dataFile(rowsWith([2]))]
    await table.commit([a, b])
    await table.rewrite({ remove: [a] })
    table.ports.clock.advance(2 * MINUTE)
    expect(await expire(table)).toMatchObject({ outcome: 'expired', refsRemoved: ['short'] })
    expect([await exists(table, a.path), await table.ids()]).toEqual([false, [0, 2]])
    await expectOnlyReachable(table)
  })

  test.each([false, true])('a tag keeps its file when a middle snapshot goes (added again: %s)', async (again) => {
    const table = await TestTable.create()
    const a = await table.append(rowsWith([1]))
    await table.setRef('kept', await head(table), { type: 'tag' })
    const middle = await table.rewrite({ remove: [a] })
    await table.commit([again ? a : await table.dataFile(rowsWith([2]))])
    expect((await expire(table)).snapshotIds).toEqual([String(middle)])
    expect(await table.ids({ at: 'kept' })).toEqual([1])
    await expectOnlyReachable(table)
  })

  test('a side branch reads in full, and has its own retention', async () => {
    const table = await TestTable.create()
    const gone = await table.append(rowsWith([1]), { branch: 'side' })
    await add(table, 2, { branch: 'side' })
    await table.rewrite({ remove: [gone], branch: 'side' })
    await table.setRef('side', await add(table, 3, { branch: 'side' }), { type: 'branch', 'min-snapshots-to-keep': 2 })
    expect((await expire(table)).kept).toEqual([{ reason: 'the retention of the branch side', snapshots: 2 }])
    expect(await table.ids({ at: 'side' })).toEqual([2, 3])
    await expectOnlyReachable(table)
  })

  test('a snapshot on no branch stays while it is young', async () => {
    const table = await TestTable.create()
    const first = await add(table, 1)
    const abandoned = await add(table, 2)
    await table.setRef('main', first)
    expect((await expire(table, { olderThan: '1h' })).outcome).toBe('nothing')
    expect((await expire(table)).snapshotIds).toEqual([abandoned])
    await expectOnlyReachable(table)
  })

  test('a Puffin file stays while one of its vectors is live', async () => {
    const table = await TestTable.create({ formatVersion: 3 })
    const [a, b] = await table.appendMany(2)
    const vectors = await table.deletionVectors([a, [0]], [b, [0]])
    await table.commit(vectors)
    await compactTable(table.ports, { table: table.name, rewriteAll: true, where: 'id < 3' })
    expect((await table.deleteFiles()).length).toBe(1)
    await expire(table)
    expect([await exists(table, a.path), await exists(table, vectors[0].path)]).toEqual([false, true])
    expect(await table.ids()).toEqual([1, 2, 4, 5])
  })

  test('gc.enabled=false refuses', async () => {
    const table = await TestTable.create({ properties: { 'gc.enabled': 'false' } })
    await table.appendMany(2)
    await expect(expire(table)).rejects.toThrow(/gc\.enabled is false/)
    expect(await snapshotIds(table)).toHaveLength(2)
  })
})

describe('beyond them', () => {
  const automatic = { automatic: true, olderThan: '5m' }

  test("automatic expiry counts from when a snapshot stopped being the head, and the command doesn't", async () => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const quiet = await head(table)
    table.ports.clock.advance(DAY)
    await compact(table)
    expect((await expire(table, { olderThan: '5m', dryRun: true })).snapshotIds).toContain(quiet)
    expect((await expire(table, automatic)).kept).toContainEqual({
      reason: expect.stringMatching(/query/),
      snapshots: 1,
    })
    expect(await table.ids({ at: quiet })).toEqual(range(0, 6))
    table.ports.clock.advance(6 * MINUTE)
    expect((await expire(table, automatic)).snapshotIds).toEqual([quiet])
  })

  test('a rollback ends a head too', async () => {
    const table = await TestTable.create()
    const [first, second] = [await add(table, 1), await add(table, 2)]
    table.ports.clock.advance(DAY)
    await table.setRef('main', first)
    await table.edit((json) =>
      json['snapshot-log'].push({ 'snapshot-id': BigInt(first), 'timestamp-ms': json['last-updated-ms'] }),
    )
    expect((await expire(table, automatic)).outcome).toBe('nothing')
    table.ports.clock.advance(6 * MINUTE)
    expect((await expire(table, automatic)).snapshotIds).toEqual([second])
  })

  test.each([
    ['Flink', (writer) => ({ 'flink.job-id': 'job', 'flink.operator-id': writer })],
    ['Kafka Connect', (writer) => ({ [`kafka.connect.offsets.control.${writer}`]: '{"0":1}' })],
    ['Spark streaming', (writer) => ({ 'spark.sql.streaming.queryId': writer })],
  ])('the chain back to the last commit of each %s writer stays for seven days', async (engine, keysOf) => {
    const table = await TestTable.create()
    for (const [id, writer] of ['a', 'b', 'a', 'b'].entries()) await add(table, id, { summary: keysOf(writer) })
    for (const _ of range(0, 3)) await compact(table)
    const all = await snapshotIds(table)
    expect((await expire(table)).kept.at(-1).reason).toContain(engine)
    expect(await snapshotIds(table)).toEqual(all.slice(2))
    table.ports.clock.advance(7 * DAY)
    await expire(table)
    expect(await snapshotIds(table)).toEqual(all.slice(-1))
    await expectOnlyReachable(table)
  })

  test("a writer's newest offset is the first that its parents give after a compaction", async () => {
    const table = await TestTable.create()
    const offset = (value) => ({ summary: { 'kafka.connect.offsets.control.group': value } })
    await add(table, 1, offset('10'))
    await add(table, 2, offset('10'))
    let late = null
    const commit = async (real, ...args) => {
      late ??= await add(table, 3, offset('20'))
      return real(...args)
    }
    await compact(table, withCatalog(table, { commit }))
    await expire(table)
    const { snapshots } = await table.json()
    expect(snapshots.map(({ summary }) => summary['kafka.connect.offsets.control.group'])).toEqual(['20', undefined])
    expect(String(snapshots[1]['parent-snapshot-id'])).toBe(late)
  })

  test('a pinned reader keeps all from its snapshot on, and a pin that names nothing stops expiry', async () => {
    const table = await TestTable.create()
    await table.appendMany(10)
    await compact(table)
    const all = await snapshotIds(table)
    await table.setProperties({ 'firn.expiry.keep-from': 'reader' })
    await expect(expire(table)).rejects.toThrow(/keep-from names reader/)
    await table.setProperties({ 'firn.expiry.keep-from': all[1] })
    await expire(table)
    expect(await snapshotIds(table)).toEqual(all.slice(1))
    expect((await table.snapshot()).summary.operation).toBe('replace')
  })

  test("a running rewrite's base stays until the rewrite ends", async () => {
    const table = await TestTable.create()
    const [first, base] = [await add(table, 1), await add(table, 2)]
    await withSnapshotPin(table.ports, await loadTable(table.ports.catalog, table.name), 'main', async () => {
      await table.appendMany(2, { from: 10 })
      expect((await expire(table)).snapshotIds).toEqual([first])
    })
    expect((await expire(table)).snapshotIds).toContain(base)
    await expectOnlyReachable(table)
  })
})
