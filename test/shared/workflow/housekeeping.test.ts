import { expect, test, vi } from 'vitest'
import { loadTable } from '../../../shared/iceberg/table.ts'
import { expireSnapshots } from '../../../shared/maintenance/expiry/expire.ts'
import { finishStep } from '../../../shared/workflow/steps/finish.ts'
import { locationsIn } from '../../support/ports.ts'
import { TestTable } from '../../support/test-table.ts'
import { createWorld, MINUTE } from './world.ts'

const TABLE = 'db.t'
const FOLDER = 's3://lake/wh/db.db/t'
const DAY = 24 * 60 * MINUTE
const RECIPE = { 'firn.expiry.older-than': '5m', 'firn.expiry.keep-metadata-files': '5' }

async function worldWith(settings, commits = 3) {
  const world = await createWorld({ settings })
  await world.createTable(TABLE, commits)
  return world
}

/** Undefined if the look starts no run. */
async function scheduled(world, table = TABLE) {
  if ((await world.look(table, 'schedule')).outcome !== 'started') return undefined
  return finishStep(world.ports, await world.playRound(world.started.at(-1)))
}

const snapshotCount = async ({ ports }, table = TABLE) =>
  (await loadTable(ports.catalog, table)).metadata.snapshots.size
const plant = ({ ports }, name) => ports.store.write(`${FOLDER}/data/${name}`, Buffer.from('x'))
const strays = async ({ ports }) => (await locationsIn(ports.store, FOLDER)).filter((each) => each.includes('stray'))

test('nothing is deleted unless the stack or the table asks, and a table can decline', async () => {
  const world = await worldWith({})
  const table = new TestTable(world.ports, TABLE)
  await plant(world, 'stray')
  world.passTime(30 * DAY)
  expect(await scheduled(world)).toBeUndefined()

  world.ports.deployment.settings = { ...RECIPE, 'firn.orphans.enabled': 'true' }
  for (const refusal of [
    { 'firn.enabled': 'false' },
    { 'gc.enabled': 'false' },
    { 'firn.expiry.enabled': 'false', 'firn.orphans.enabled': 'false' },
  ]) {
    await table.edit((json) => Object.assign(json, { properties: refusal }))
    expect(await scheduled(world)).toBeUndefined()
  }

  world.ports.deployment.settings = {}
  await table.setProperties({ 'firn.expiry.enabled': 'true' })
  expect(await world.look(TABLE, 'write')).toMatchObject({ outcome: 'nothing' })
  expect((await scheduled(world)).housekeeping).toMatchObject({ snapshotsExpired: 2 })
  expect(await strays(world)).toHaveLength(1)
})

test('the five-minute recipe leaves the live files and six metadata files, and then rests', async () => {
  const world = await worldWith(RECIPE, 8)
  expect((await scheduled(world)).totals.commits).toBe(1)
  expect(await snapshotCount(world)).toBe(9)
  world.passTime(6 * MINUTE)
  expect(await scheduled(world)).toMatchObject({ failure: undefined, housekeeping: { snapshotsExpired: 8 } })
  const live = await new TestTable(world.ports, TABLE).dataFiles()
  expect(await world.dataFiles()).toEqual(live.map(({ path }) => path).sort())
  expect((await locationsIn(world.ports.store, FOLDER)).filter((each) => each.endsWith('.json'))).toHaveLength(6)
  expect(await scheduled(world)).toBeUndefined()
})

test('a deletion that failed makes the table due again', async () => {
  const world = await worldWith(RECIPE)
  world.passTime(6 * MINUTE)
  vi.spyOn(world.ports.store, 'delete').mockRejectedValueOnce(new Error('no network'))
  expect((await scheduled(world)).failure).toBe('expiry: no network')
  expect((await scheduled(world)).housekeeping).toMatchObject({ filesDeleted: 2 })
  expect(await scheduled(world)).toBeUndefined()
})

test("a command's expiry spares the base of the stack's round", async () => {
  const world = await worldWith({}, 5)
  await world.planAndRewrite(await world.startRun(TABLE))
  await world.append(TABLE, 2)
  await expireSnapshots(world.ports, { table: TABLE, overrides: { 'firn.expiry.older-than': '2999-01-01' } })
  expect(await snapshotCount(world)).toBe(3)
})

test('an orphan is marked by one run and deleted by a later one, unless it was written again', async () => {
  const world = await worldWith({ 'firn.orphans.enabled': 'true' })
  for (const name of ['stray-1', 'stray-2']) await plant(world, name)
  world.passTime(4 * DAY)
  expect((await scheduled(world)).housekeeping).toEqual({ orphansMarked: 2 })
  expect(await scheduled(world)).toBeUndefined()
  await plant(world, 'stray-2')
  world.passTime(4 * DAY)
  expect((await scheduled(world)).housekeeping).toMatchObject({ orphansMarked: 1, filesDeleted: 1 })
  expect(await strays(world)).toEqual([`${FOLDER}/data/stray-2`])
})

test('a listing that runs out of time goes on in the next run, from where it stopped', async () => {
  const world = await worldWith({ 'firn.orphans.enabled': 'true' }, 1)
  for (const name of ['a-stray', 'z-stray']) await plant(world, name)
  const { store } = world.ports
  const objects = await locationsIn(store, FOLDER)
  const list = store.list.bind(store)
  const listed = []
  store.list = async function* (folder, options) {
    for await (const file of list(folder, options)) {
      if (folder === FOLDER && listed.push(file.location)) world.passTime(3 * MINUTE)
      yield file
    }
  }
  for (const straysLeft of [2, 0]) {
    world.passTime(4 * DAY)
    let runs = 0
    do {
      expect((await scheduled(world)).failure).toBeUndefined()
      runs++
    } while (world.sent.splice(0).some(({ trigger }) => trigger === 'schedule'))
    expect(runs).toBeGreaterThan(2)
    expect(listed.splice(0)).toEqual(objects)
    expect((await world.ports.store.stat(`${FOLDER}/data/z-stray`)) ? 2 : 0).toBe(straysLeft)
  }
})

test('two names for one folder keep each other from deleting in it', async () => {
  const world = await worldWith(RECIPE)
  await world.ports.catalog.register('db.twin', await world.ports.catalog.currentLocation(TABLE))
  const before = await locationsIn(world.ports.store, FOLDER)
  world.passTime(6 * MINUTE)
  expect((await scheduled(world)).housekeeping.notes[0]).toMatch(/db\.twin keeps files/)
  expect(await locationsIn(world.ports.store, FOLDER)).toEqual(expect.arrayContaining(before))
})

test('the schedule makes tags and rewrites manifests, and a bad policy for one chore stops no other', async () => {
  const settings = { 'tag.automatic-creation': 'batch', 'firn.manifests.min-input-manifests': '2' }
  const world = await worldWith({ ...settings, 'firn.orphans.older-than': '1h' })
  const { housekeeping, failure } = await scheduled(world)
  expect(housekeeping).toMatchObject({ tagsCreated: 1, manifestsRemoved: 3 })
  expect(failure).toMatch(/^orphans: .*allow-recent/)
})

test('expiry waits for a tags job that failed, and the run says why', async () => {
  const world = await worldWith({
    ...RECIPE,
    'tag.automatic-creation': 'process-time',
    'tag.creation-period': 'weekly',
  })
  world.passTime(6 * MINUTE)
  const { housekeeping, failure } = await scheduled(world)
  expect(failure).toMatch(/^tags: /)
  expect(housekeeping.notes).toEqual(['expiry: it could remove a snapshot whose tag is still pending'])
  expect(await snapshotCount(world)).toBe(3)
})
