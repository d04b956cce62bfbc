import { describe, expect, test } from 'vitest'
import { loadTable } from '../../../../shared/iceberg/table.ts'
import { commitCompaction } from '../../../../shared/maintenance/compaction/commit.ts'
import { maintainTable } from '../../../../shared/maintenance/maintain.ts'
import { rewriteManifests } from '../../../../shared/maintenance/manifests/rewrite.ts'
import { planDueCompaction } from '../../../../shared/workflow/due/compaction.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, prepare } from '../compaction/steps.ts'
import { DAY, head, MINUTE, snapshotIds } from '../expiry/support.ts'

const EAGER = { 'firn.manifests.min-input-manifests': '2', 'firn.expiry.older-than': '0s' }
const maintain = (table, overrides) =>
  maintainTable(table.ports, { table: table.name, overrides: { ...EAGER, ...overrides } })
const publish = (table, id) =>
  table.edit((json) => {
    json.refs.main['snapshot-id'] = json['current-snapshot-id'] = BigInt(id)
    json['snapshot-log'].push({ 'snapshot-id': BigInt(id), 'timestamp-ms': json['last-updated-ms'] })
  })

async function smallFiles(properties) {
  const table = await TestTable.create({ properties })
  return { table, files: await table.appendMany(6) }
}

async function branchAhead(table) {
  await table.setRef('audit', await head(table))
  for (const id of [100, 101]) await table.append(rowsWith([id]), { branch: 'audit' })
  return String((await table.snapshot('audit'))['snapshot-id'])
}

async function stage(table, options) {
  await table.setRef('staging', await head(table))
  const file = await table.dataFile(rowsWith([100]))
  const id = await table.commit([file], { branch: 'staging', summary: { 'wap.id': 'nightly' }, ...options })
  await table.edit((json) => delete json.refs.staging)
  return { id: String(id), file }
}

const rewriteFile = async (table, file, options) =>
  table.rewrite({ add: [await table.dataFile(rowsWith([file.recordCount]))], remove: [file], ...options })

async function expectWaiting(table, reason) {
  const before = await head(table)
  const report = await maintain(table)
  const leftAlone = [{ subject: table.name, reason: expect.stringContaining(reason) }]
  expect(report).toMatchObject({ outcome: 'done', compaction: { leftAlone }, manifests: { leftAlone } })
  expect(await head(table)).toBe(before)
}
const expectCompacted = async (table, overrides) =>
  expect(await maintain(table, overrides)).toMatchObject({ outcome: 'done', compaction: { outcome: 'committed' } })

describe('write-audit-publish', () => {
  test('main stays an ancestor of a branch that is ahead, through expiry too, until that is published', async () => {
    const { table } = await smallFiles()
    const last = await branchAhead(table)
    await expectWaiting(table, 'the branch audit')
    expect(await snapshotIds(table)).toHaveLength(3)
    await publish(table, last)
    await expectCompacted(table)
  })

  test('a staged snapshot is waited for and kept, until it is cherry-picked', async () => {
    const { table } = await smallFiles()
    const { id, file } = await stage(table)
    await expectWaiting(table, `snapshot ${id} (wap.id nightly)`)
    expect(await snapshotIds(table)).toContain(id)
    await table.commit([file], { summary: { 'published-wap-id': 'nightly', 'source-snapshot-id': id } })
    await expectCompacted(table)
  })

  test("a staged overwrite keeps its parent among main's ancestors, which its cherry-pick checks", async () => {
    const { table } = await smallFiles()
    const parent = String(await head(table))
    const { id } = await stage(table, { operation: 'overwrite' })
    for (const id of [200, 201]) await table.append(rowsWith([id]))
    await expectWaiting(table, 'wap.id nightly')
    const kept = await snapshotIds(table)
    expect([kept.length, ...kept.slice(0, 2)]).toEqual([4, parent, id])
  })

  test('a published snapshot that only a tag has kept is not taken for a staged one', async () => {
    const { table } = await smallFiles()
    const { id } = await stage(table)
    await publish(table, id)
    await table.setRef('hourly', BigInt(id), { type: 'tag' })
    await expectCompacted(table)
    await table.appendMany(6, { from: 200 })
    await maintain(table, { 'firn.compaction.enabled': 'false' })
    await expectCompacted(table)
  })

  test.each([branchAhead, stage])('the wait ends after a day, or when the setting says so (%#)', async (begin) => {
    const [{ table }, { table: other }] = [await smallFiles(), await smallFiles()]
    for (const each of [table, other]) {
      await begin(each)
      each.ports.clock.advance(DAY - MINUTE)
    }
    await expectCompacted(other, { 'firn.writers.publish-wait': '12h' })
    await expectWaiting(table, 'firn.writers.publish-wait')
    table.ports.clock.advance(2 * MINUTE)
    await expectCompacted(table)
  })

  test('a staged append a day, each rejected, does not hold main for ever, and the newest is still kept', async () => {
    const { table } = await smallFiles()
    await stage(table)
    table.ports.clock.advance(DAY + MINUTE)
    const { id } = await stage(table)
    await expectCompacted(table)
    expect(await snapshotIds(table)).toContain(id)
  })

  test('a forgotten branch at the head of main is not waited for again after each change to the metadata', async () => {
    const { table } = await smallFiles({ 'write.wap.enabled': 'true' })
    await table.setRef('audit', await head(table))
    table.ports.clock.advance(2 * DAY)
    await table.setRef('daily', await head(table), { type: 'tag' })
    await expectCompacted(table)
  })

  test('a branch that main has left behind, or a backup at its head, is neither waited for nor moved', async () => {
    const { table } = await smallFiles()
    await branchAhead(table)
    await table.append(rowsWith([200]))
    const backup = await head(table)
    await table.setRef('backup', backup)
    await expectCompacted(table)
    expect((await table.snapshot('backup'))['snapshot-id']).toBe(backup)
  })

  test('with write.wap.enabled a new branch is waited for, and a published one moves with main', async () => {
    const { table } = await smallFiles({ 'write.wap.enabled': 'true' })
    await table.setRef('audit', await head(table))
    await expectWaiting(table, 'the branch audit')
    await publish(table, await branchAhead(table))
    await expectCompacted(table)
    expect(await table.snapshot('audit')).toEqual(await table.snapshot())
  })

  test('the commands warn and go on', async () => {
    const warnings = [expect.stringContaining('the branch audit is waiting to be published')]
    for (const run of [compact, (table) => rewriteManifests(table.ports, { table: table.name })]) {
      const { table } = await smallFiles()
      await branchAhead(table)
      expect(await run(table)).toMatchObject({ outcome: 'committed', warnings })
    }
  })

  test('a commit gives way to a branch that came after its plan, and a replay keeps to the recorded refusal', async () => {
    const { table } = await smallFiles()
    const { job, results, outputs, commit } = await prepare(table, { automatic: true })
    const last = await branchAhead(table)
    const leftAlone = [{ reason: expect.stringContaining('the branch audit') }]
    // With no record of the refusal, another call could still commit the outputs.
    expect(await commit()).toMatchObject({ outcome: 'nothing', leftAlone, unusedOutputs: [] })

    const recorded = []
    const replay = () =>
      commitCompaction(table.ports, job, results, { recordRefusals: async (own) => (recorded[0] ??= own) })
    expect(await replay()).toMatchObject({ outcome: 'nothing', leftAlone, unusedOutputs: outputs })
    await publish(table, last)
    expect(await replay()).toMatchObject({ outcome: 'nothing', leftAlone })
  })
})

describe('a copy-on-write writer', () => {
  test('is waited for from its second commit, however eager expiry is, until it pauses', async () => {
    const { table, files } = await smallFiles()
    await rewriteFile(table, files[0])
    await table.append(rowsWith([100]))
    await maintain(table, { 'firn.compaction.enabled': 'false', 'firn.manifests.enabled': 'false' })
    for (const file of files.slice(1, 3)) {
      table.ports.clock.advance(10 * MINUTE)
      await rewriteFile(table, file)
      await table.append(rowsWith([101]))
      await expectWaiting(table, 'copy-on-write writer')
    }
    table.ports.clock.advance(31 * MINUTE)
    await expectCompacted(table)
  })

  test('that is built on Iceberg Java holds only the partitions that it rewrites, and only up to a backlog', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    const files = await table.appendMany(6)
    await table.appendMany(5, { region: 'us' })
    for (const file of files.slice(0, 2)) await rewriteFile(table, file, { summary: { 'iceberg-version': '1.12.0' } })
    expect((await compact(table, { dryRun: true })).warnings).toEqual([expect.stringContaining('copy-on-write')])
    expect(await maintain(table)).toMatchObject({
      compaction: {
        filesRemoved: 5,
        leftAlone: [{ subject: 'region=eu', reason: expect.stringContaining('copy-on-write') }],
      },
      manifests: { outcome: 'committed' },
    })
    await table.commit(await Promise.all(range(0, 194).map((id) => table.dataFile(rowsWith([id])))))
    const { compaction } = await maintain(table, { 'firn.compaction.max-files-to-rewrite': '150' })
    expect(compaction.filesRemoved).toBe(150)
  })

  test('that merges once an hour is followed by a compaction each time', async () => {
    const { table } = await smallFiles()
    for (let hour = 0; hour < 3; hour++) {
      table.ports.clock.advance(60 * MINUTE)
      const files = await table.appendMany(6, { from: 100 })
      await rewriteFile(table, files[0])
      await expectCompacted(table, { 'firn.expiry.older-than': '5d' })
    }
  })

  test.each([
    ["PyIceberg's two snapshots for one delete", [{ operation: 'delete' }, {}]],
    ['overwrites of partitions', Array(2).fill({ summary: { 'replace-partitions': 'true' } })],
    ["Java's deletes of whole files", Array(2).fill({ operation: 'delete', summary: { 'iceberg-version': '1.12.0' } })],
    ['compactions', Array(2).fill({ operation: 'replace' })],
  ])('is not seen in %s', async (_, commits) => {
    const { table, files } = await smallFiles()
    for (const [i, options] of commits.entries()) {
      table.ports.clock.advance(5 * MINUTE)
      await rewriteFile(table, files[i], options)
    }
    await expectCompacted(table)
  })
})

test.each([
  [{}, ['region=us']],
  [{ 'flink.job-id': 'job' }, ['region=eu', 'region=us']],
])('the stack stays out of a partition that statements delete from by position (%j)', async (summary, expected) => {
  const table = await TestTable.create({ partitionBy: 'region' })
  const files = await table.appendMany(5)
  await table.appendMany(5, { region: 'us' })
  for (const file of files.slice(0, 2)) await table.commit([await table.positionDeleteFile([file, [0]])], { summary })
  const ports = { ...table.ports, deployment: { settings: {}, scope: { warehouse: 's3://lake' } } }
  const due = async () => {
    const { groups } = await planDueCompaction(ports, await loadTable(ports.catalog, table.name), { version: 1 })
    return groups.map(({ partition }) => partition).sort()
  }
  expect(await due()).toEqual(expected)
  table.ports.clock.advance(2 * MINUTE)
  expect(await due()).toEqual(['region=eu', 'region=us'])
})
