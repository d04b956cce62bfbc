import { expect, test } from 'vitest'
import { createTag, deleteTag, listTags } from '../../../../shared/maintenance/tags/tags.ts'
import { intercept } from '../../../support/ports.ts'
import { folderPorts, runFirn } from '../../../support/run-firn.ts'
import { rowsWith, TestTable } from '../../../support/test-table.ts'
import { tempFolder } from '../../adapters/contract/support.ts'

const DAY = 86_400_000

/** One row on each of three days, and now is the fourth. */
async function threeDays(options) {
  const table = await TestTable.create(options)
  for (const id of [1, 2, 3]) {
    await table.append(rowsWith([id]))
    table.ports.clock.advance(DAY)
  }
  return {
    table,
    create: (name, request, ports = table.ports) => createTag(ports, { table: table.name, name, ...request }),
    remove: (name, request, ports = table.ports) => deleteTag(ports, { table: table.name, name, ...request }),
    list: async () => (await listTags(table.ports, table.name)).tags,
  }
}

test.each([1, 2, 3])('a v%i tag goes on the head, an id, another tag or a time', async (formatVersion) => {
  const { table, create, list } = await threeDays({ formatVersion })
  await create('head')
  const { tag } = await create('then', { asOf: '36h' })
  await create('by id', { snapshot: tag.snapshotId })
  await create('first', { asOf: '2026-01-01T12:00Z' })
  await create('copy', { snapshot: 'first' })
  await table.append(rowsWith([4]))
  expect((await list()).map(({ name, rows }) => `${name} ${rows}`)).toEqual([
    'copy 1',
    'first 1',
    'by id 2',
    'then 2',
    'head 3',
  ])
  expect([await table.ids({ at: 'then' }), await table.ids({ at: 'head' })]).toEqual([
    [1, 2],
    [1, 2, 3],
  ])
})

test('retention counts from now, also on an old snapshot, and has a default', async () => {
  const { create, list } = await threeDays({ properties: { 'tag.default-time-retained': '1d' } })
  await create('a', { asOf: '60h', retainMs: 2 * DAY })
  await create('b')
  expect((await list()).map(({ retainedUntil, automatic }) => [retainedUntil.slice(0, 16), automatic])).toEqual([
    ['2026-01-06T00:00', false],
    ['2026-01-05T00:00', false],
  ])
})

test('a name that is taken moves only on request, and never a branch', async () => {
  const { table, create, remove } = await threeDays()
  const { tag } = await create('t', { asOf: '36h' })
  await table.setRef('side', tag.snapshotId)
  await expect(create('t')).rejects.toThrow('already has a tag "t"')
  expect(await create('t', { ifNotExists: true })).toMatchObject({ outcome: 'nothing', tag })
  await create('t', { replace: true })
  expect(await table.ids({ at: 't' })).toEqual([1, 2, 3])
  for (const name of ['side', 'main']) {
    await expect(create(name, { replace: true })).rejects.toThrow('is a branch')
    await expect(remove(name)).rejects.toThrow('is a branch')
  }
})

test('dry runs and bad requests change nothing', async () => {
  const { table, create, remove } = await threeDays()
  await create('t')
  const before = await table.objects()
  expect([(await create('u', { dryRun: true })).outcome, (await remove('t', { dryRun: true })).outcome]).toEqual([
    'planned',
    'planned',
  ])
  expect((await remove('u', { ifExists: true })).outcome).toBe('nothing')
  await expect(remove('u')).rejects.toThrow('has no tag "u"')
  await expect(create(' ')).rejects.toThrow('cannot name a tag')
  await expect(create('u', { snapshot: '42' })).rejects.toThrow('no tag, branch or snapshot "42"')
  await expect(create('u', { asOf: '9d' })).rejects.toThrow('its history begins at 2026-01-01')
  await expect(create('u', { asOf: '2030-01-01' })).rejects.toThrow('yet to come')
  expect(await table.objects()).toEqual(before)
})

test('a tag that a rival makes or moves meanwhile is left as it is', async () => {
  const { table, create, remove } = await threeDays()
  const beaten = (rival) => {
    const rivals = [rival]
    const commit = async (real, ...args) => {
      await rivals.pop()?.()
      return real(...args)
    }
    return { ...table.ports, catalog: intercept(table.ports.catalog, { commit }) }
  }
  await expect(
    create(
      't',
      {},
      beaten(() => create('t', { asOf: '60h' })),
    ),
  ).rejects.toThrow('already has a tag')
  await expect(
    remove(
      't',
      {},
      beaten(() => create('t', { asOf: '36h', replace: true })),
    ),
  ).rejects.toThrow('just moved')
  expect(await table.ids({ at: 't' })).toEqual([1, 2])
})

test('the commands tag, rewrite manifests, list, roll back and delete', async () => {
  const table = await TestTable.create({ ports: await folderPorts(), location: `${tempFolder()}/events` })
  const said = async (...args) => (await runFirn(args)).stdout
  await table.appendMany(2, { size: 1 })
  expect(await said('tag', 'create', table.name, 'v1', '--retain', '3d')).toMatch(/^Made the tag "v1" .* kept until 2/)
  await table.append(rowsWith([2]))
  expect(await said('rewrite-manifests', table.name)).toMatch(/3 manifests \(.*\) became 1 manifest /)
  expect(await said('tag', 'list', table.name)).toMatch(/^tag +snapshot.*\nv1 +\d+ +\S+Z +2 +\S+Z +by hand\n$/)
  expect((await runFirn(['rollback', table.name])).code).toBe(2)
  expect(await said('rollback', table.name, '--to', 'v1')).toMatch(
    /undoing 2 retained snapshots[\s\S]*No lease was taken/,
  )
  expect(JSON.parse(await said('tag', 'delete', table.name, 'v1', '--json'))).toMatchObject({ outcome: 'committed' })
  expect([await table.ids(), Object.keys((await table.json()).refs)]).toEqual([[0, 1], ['main']])
})
