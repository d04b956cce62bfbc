import { describe, expect, test } from 'vitest'
import { maintainPaimonTable } from '../../../../shared/maintenance/paimon/automatic.ts'
import { createPaimonTag, deletePaimonTag } from '../../../../shared/maintenance/paimon/tags.ts'
import { PaimonTable } from '../../../../shared/paimon/table.ts'
import { intercept } from '../../../support/ports.ts'
import { testTable } from './support.ts'

const DAY_MS = 86_400_000
const DAILY = { 'tag.automatic-creation': 'process-time', 'sink.process-time-zone': 'UTC' }

describe('making a tag', () => {
  test('copies the snapshot with its longs, and has a retention only if one is given', async () => {
    const t = await testTable()
    await t.commit({ add: ['a'] })
    await createPaimonTag(t.table, t.clock, { name: 'kept', retainMs: 1500 })
    await t.commit({ add: ['b'] })
    await t.expireBefore(2)
    await createPaimonTag(t.table, t.clock, { name: 'plain', snapshot: '1' })
    expect(JSON.parse(await t.text('tag/tag-kept'))).toMatchObject({ id: 1, tagTimeRetained: 1.5 })
    expect(await t.text('tag/tag-plain')).toMatch(/"commitIdentifier": 9223372036854775807.*"id": 1,/s)
    expect(await t.text('tag/tag-plain')).not.toMatch(/tagCreateTime|tagTimeRetained/)
  })

  test('refuses a taken or unsafe name, an unknown snapshot and a second automatic tag', async () => {
    const t = await testTable(DAILY)
    await t.commit({ add: ['a'] })
    await t.tag('2025-12-30')
    const create = (request) => createPaimonTag(t.table, t.clock, request)
    await expect(create({ name: '2025-12-30' })).rejects.toThrow('--replace')
    await expect(create({ name: 'a/../b' })).rejects.toThrow('cannot name')
    await expect(create({ name: 'x', snapshot: '7' })).rejects.toThrow('no tag or snapshot "7"')
    await expect(create({ name: '2025-12-31' })).rejects.toThrow('allows it only one')
    expect(await create({ name: '2025-12-30', ifNotExists: true })).toMatchObject({ outcome: 'nothing' })
    expect(await t.tagNames()).toEqual(['2025-12-30'])
  })

  test('is undone if the snapshot expires meanwhile', async () => {
    const t = await testTable()
    await t.commit({ add: ['a'] })
    await t.commit({ add: ['b'] })
    const store = intercept(t.store, { writeIfAbsent: (real, ...args) => t.expireBefore(2).then(() => real(...args)) })
    const making = createPaimonTag(new PaimonTable(store, t.location), t.clock, { name: 'x', snapshot: '1' })
    await expect(making).rejects.toThrow('expired while')
    expect(await t.tagNames()).toEqual([])
  })
})

describe('deleting a tag', () => {
  /** Only the tag "old" holds `gone`. The file `moved` has since gone up a level. */
  async function withOldTag(gone = { name: 'gone', extra: ['gone.index'] }) {
    const t = await testTable()
    await t.commit({ add: [gone, 'moved', 'live'] })
    await t.tag('old')
    await t.commit({ remove: [gone, 'moved'], add: [{ name: 'moved', level: 5 }] })
    await t.expireBefore(2)
    return t
  }
  async function deletedBy(t, request = {}, table = t.table) {
    const before = await t.paths()
    const report = await deletePaimonTag(table, { name: 'old', ...request })
    const after = await t.paths()
    return { ...report, deleted: before.filter((path) => !after.includes(path) && path !== 'tag/tag-old') }
  }

  test('frees what only it held, as its dry run said', async () => {
    const t = await withOldTag()
    expect(await deletedBy(t, { dryRun: true })).toMatchObject({ filesDeleted: 4, deleted: [] })
    const deleted = ['bucket-0/gone', 'bucket-0/gone.index', 'manifest/base-1', 'manifest/delta-1']
    expect(await deletedBy(t)).toMatchObject({ filesDeleted: 4, deleted })
    expect(await t.tagNames()).toEqual([])
  })

  test.each([
    ['tag/tag-twin', []],
    ['branch/branch-b/snapshot/snapshot-1', [expect.stringContaining('the branch "b" needs snapshot 1')]],
    ['branch/branch-b/tag/tag-old', []],
    ['changelog/changelog-1', []],
  ])('spares what %s needs', async (path, warnings) => {
    const t = await withOldTag()
    await t.put(path, await t.text('tag/tag-old'))
    expect(await deletedBy(t)).toMatchObject({ deleted: [], warnings })
  })

  test('spares a file that a later snapshot took back', async () => {
    const t = await withOldTag('gone')
    await t.commit({ add: ['gone'] })
    expect((await deletedBy(t)).deleted).toEqual(['manifest/base-1', 'manifest/delta-1'])
  })

  test.each([
    [
      'a manifest is cut short',
      async (t) => t.put('manifest/manifest-2', (await t.text('manifest/manifest-2')).slice(0, 50)),
    ],
    ['a manifest list is missing', (t) => t.store.delete([`${t.location}/manifest/base-2`])],
    ["a branch's tag is damaged", (t) => t.put('branch/branch-b/tag/tag-x', '{')],
    ['a snapshot is of a later version', (t) => t.commit({ version: 4 })],
  ])('frees nothing if %s', async (_, harm) => {
    const t = await withOldTag()
    await harm(t)
    expect(await deletedBy(t)).toMatchObject({ deleted: [], warnings: [expect.stringContaining('stay')] })
  })

  test('frees nothing if the listed snapshots expire before they are read', async () => {
    const t = await withOldTag()
    const read = async (real, location) => {
      if (location.endsWith('snapshot-2')) await t.commit({ add: ['new'] }).then(() => t.expireBefore(3))
      return real(location)
    }
    const { deleted } = await deletedBy(t, {}, new PaimonTable(intercept(t.store, { read }), t.location))
    expect(deleted).toEqual(['snapshot/snapshot-2'])
  })

  test('leaves a file that is external, or whose name is not its alone', async () => {
    const external = await withOldTag({ name: 'gone', external: 's3://cold/gone' })
    expect((await deletedBy(external)).leftAlone).toEqual([
      { file: 's3://cold/gone', reason: 'it has an external path' },
    ])
    const twice = await withOldTag('gone')
    await twice.put('day=2/bucket-0/gone', 'data')
    expect((await deletedBy(twice)).deleted).toEqual(['manifest/base-1', 'manifest/delta-1'])
  })
})

describe('automatic tags', () => {
  const maintain = (t, request = {}) => maintainPaimonTable(t.table, t.clock, request)

  test("are counted and ended, and people's tags are not", async () => {
    const t = await testTable({ ...DAILY, 'tag.num-retained-max': '2', 'tag.default-time-retained': '10 d' })
    for (const name of ['a', 'b', 'c']) {
      await t.commit({ add: [name] })
      t.clock.advance(DAY_MS)
    }
    await t.tag('mine', 1)
    expect((await maintain(t, { dryRun: true })).tags).toMatchObject({
      outcome: 'planned',
      removed: [{ name: '2025-12-31' }],
    })
    expect(await t.tagNames()).toEqual(['mine'])
    await maintain(t)
    expect(await t.tagNames()).toEqual(['mine', '2026-01-01', '2026-01-02'])
    t.clock.advance(9 * DAY_MS)
    expect((await maintain(t)).tags).toBeUndefined()
    t.clock.advance(2 * DAY_MS)
    await maintain(t)
    expect(await t.tagNames()).toEqual(['mine'])
  })

  test('do not end early when their maker was in another zone', async () => {
    const t = await testTable()
    await t.commit({ add: ['a'] })
    const retention = '{"tagCreateTime":[2025,12,31,4,0],"tagTimeRetained":3600.000000000,'
    await t.put('tag/tag-west', (await t.text('snapshot/snapshot-1')).replace('{', retention))
    expect((await maintain(t)).tags).toBeUndefined()
    t.clock.advance(3_700_000)
    expect((await maintain(t)).tags.removed).toMatchObject([{ name: 'west' }])
  })

  test('let a writer that has just committed go first', async () => {
    const t = await testTable(DAILY)
    await t.commit({ add: ['a'] })
    const clock = { ...t.clock, sleep: () => t.tag('2025-12-31') }
    expect(await maintainPaimonTable(t.table, clock, {})).toMatchObject({ outcome: 'done', tags: undefined })
    expect(await t.tagNames()).toEqual(['2025-12-31'])
  })

  test("in batch mode follow each day's last write, and not compaction", async () => {
    const t = await testTable({ ...DAILY, 'tag.automatic-creation': 'batch' })
    for (const [commitKind, snapshotId] of [['APPEND', '1'], ['APPEND', '2'], ['COMPACT']]) {
      await t.commit({ commitKind })
      expect((await maintain(t)).tags?.created).toEqual(snapshotId && [{ name: 'batch-write-2026-01-01', snapshotId }])
    }
  })

  test.each([
    ['tag.callbacks', 'com.example.Notify'],
    ['metadata.iceberg.storage', 'table-location'],
    ['firn.enabled', 'false'],
  ])('are left to Paimon by %s', async (option, value) => {
    const t = await testTable({ ...DAILY, [option]: value })
    await t.commit({ add: ['a'] })
    expect((await maintain(t)).skipped.at(-1)).toEqual({ job: 'tags', reason: expect.stringContaining(option) })
    expect(await t.tagNames()).toEqual([])
  })
})
