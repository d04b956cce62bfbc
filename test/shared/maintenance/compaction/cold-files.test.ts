// Files that a lifecycle rule has moved, on a mock of S3.
import { describe, expect, it } from 'vitest'
import { expireSnapshots } from '../../../../shared/maintenance/expiry/expire.ts'
import { removeOrphans } from '../../../../shared/maintenance/orphans/remove.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { FOLDER, keysOf, lentTable } from '../../adapters/lent-table.ts'
import { compact } from './steps.ts'

/** A table of `count` files with three rows each. `paths` are oldest first. */
async function open(count = 6) {
  const world = Object.assign(await lentTable(keysOf('lent')), { keysAllowed: ['lent', 'test'] })
  await world.table.appendMany(count - 3, { from: 9 })
  const entries = (await world.table.dataFiles()).toSorted((a, b) => Number(a.sequence) - Number(b.sequence))
  const ports = await world.connect({}, { endpoint: world.s3.endpoint })
  const paths = entries.map(({ path }) => path)
  return {
    ...world,
    ports,
    paths,
    move: (state, ...locations) => locations.map((location) => world.s3.classes.set(location, state)),
    run: (flags = {}) => compact(new TestTable(ports, 'db.t'), { flags }),
    live: async () => (await world.table.dataFiles()).map(({ path }) => path),
    callsFor: (method) => world.s3.calls.filter((call) => call.method === method && call.url.includes('/data/')),
  }
}

describe.each([
  ['GLACIER', 'it is archived in GLACIER; restore it', true],
  ['DEEP_ARCHIVE', 'it is archived in DEEP_ARCHIVE; restore it', true],
  ['ARCHIVE_ACCESS', 'it is archived in ARCHIVE_ACCESS; restore it', true],
  ['GLACIER restored', 'it is in GLACIER, and a rewrite', false],
  ['STANDARD_IA', 'it is in STANDARD_IA, and a rewrite', false],
  ['ONEZONE_IA', 'it is in ONEZONE_IA, and a rewrite', false],
  ['GLACIER_IR', 'set rewrite-cold-files', false],
])('two files in %s', (state, words, isArchived) => {
  it.each([false, true])('are named, and the rest is compacted (rewrite-cold-files: %s)', async (allowed) => {
    const { paths, move, run, live, table } = await open()
    const cold = [paths[1], paths[5]]
    move(state, ...cold)
    const staying = allowed && !isArchived ? [] : cold
    const report = await run({ 'rewrite-cold-files': allowed })
    expect(report).toMatchObject({ outcome: 'committed', filesRemoved: 6 - staying.length, failures: [] })
    expect(report.leftAlone).toEqual(staying.map((subject) => ({ subject, reason: expect.stringContaining(words) })))
    expect(await live()).toEqual(expect.arrayContaining(staying))
    expect(await table.ids()).toEqual(range(0, 18))
    const stored = await table.objects()
    expect(stored.filter((location) => location.includes('_firn-'))).toEqual([])
    expect(stored.filter((location) => location.endsWith('.parquet'))).toHaveLength(7)
  })
})

it.each(['', 'INTELLIGENT_TIERING'])('costs no request where no file is cold (%s)', async (state) => {
  const { paths, move, run, callsFor } = await open()
  move(state, ...paths)
  expect(await run()).toMatchObject({ filesRemoved: 6, leftAlone: [] })
  const forInputs = (method) => callsFor(method).filter(({ url }) => paths.some((path) => url.includes(path.slice(4))))
  expect([forInputs('GET').length, forInputs('HEAD').length]).toEqual([6, 0])
})

it('downloads only the first few of many cold files, and writes nothing for one warm file', async () => {
  const { paths, move, run, callsFor } = await open(30)
  move('GLACIER_IR', ...paths.slice(0, -1))
  expect(await run()).toMatchObject({ outcome: 'nothing', leftAlone: { length: 29 } })
  expect(callsFor('GET').length).toBeLessThanOrEqual(4)
  expect(callsFor('PUT')).toEqual([])
})

it.each([{ 'sort-order': 'id desc' }, { verify: 'independent' }])('skips them with %j too', async (flags) => {
  const { paths, move, run, table } = await open()
  move('GLACIER', paths[4])
  move('STANDARD_IA', paths[2])
  expect(await run(flags)).toMatchObject({ outcome: 'committed', filesRemoved: 4, leftAlone: { length: 2 } })
  expect(await table.ids()).toEqual(range(0, 18))
})

describe.each(['position', 'equality'])('with %s deletes', (kind) => {
  /** Deletes id 0 from the first of three files, and then adds three files. */
  async function withDelete() {
    const world = await open(3)
    const { table, paths } = world
    const first = { path: paths[0], specId: 0, partition: [] }
    const deletes = await (kind === 'position'
      ? table.positionDeleteFile([first, [0]])
      : table.equalityDeleteFile(rowsWith([0])))
    await table.rewrite({ add: [deletes] })
    await table.appendMany(3, { from: 9 })
    return { ...world, deletes }
  }

  it('keeps the deletes of a file that stays', async () => {
    const { paths, move, run, table } = await withDelete()
    move('GLACIER', paths[0])
    expect(await run()).toMatchObject({ outcome: 'committed', filesRemoved: 5, deleteFilesRemoved: 0 })
    expect(await table.ids()).toEqual(range(1, 18))
  })

  it('leaves alone only the files that an archived delete file may apply to', async () => {
    const { paths, move, run, table, deletes } = await withDelete()
    move('DEEP_ARCHIVE', deletes.path)
    const report = await run()
    expect(report).toMatchObject({ outcome: 'committed', deleteFilesRemoved: 0 })
    expect(report.filesRemoved).toBeGreaterThanOrEqual(3)
    expect(report.leftAlone).toContainEqual({ subject: paths[0], reason: expect.stringContaining(deletes.path) })
    expect(await table.ids()).toEqual(range(1, 18))
  })

  it('applies a delete file that is only cold', async () => {
    const { move, run, table, deletes } = await withDelete()
    move('STANDARD_IA', deletes.path)
    expect(await run()).toMatchObject({ filesRemoved: 6, deleteFilesRemoved: 1, leftAlone: [] })
    expect(await table.ids()).toEqual(range(1, 18))
  })
})

it('knows an imported file for archived, whichever access reaches it', async () => {
  const { ports, files, move } = await open()
  await files.write('s3://elsewhere/a', Buffer.from('a'))
  move('GLACIER', 's3://elsewhere/a')
  await expect(ports.store.read('s3://elsewhere/a')).rejects.toMatchObject({ cold: { isArchived: true } })
})

it.each([
  ['a manifest', /^(?!.*snap-).*\.avro$/],
  ['a manifest list', /snap-/],
  ['the metadata file', /\.metadata\.json$/],
])('names %s that is archived, and deletes nothing', async (_, pattern) => {
  const { ports, table, move, run, files, clock } = await open()
  await run()
  await files.write(`${FOLDER}/data/orphan.parquet`, Buffer.from('x'))
  await clock.sleep(30 * 24 * 3_600_000)
  const before = await table.objects()
  move('GLACIER', ...before.filter((location) => pattern.test(location)))
  const request = { table: 'db.t', overrides: { 'firn.expiry.older-than': '0s' } }
  // A REST catalog reads the metadata file for the jobs that delete nothing.
  const others = pattern.test('.metadata.json') ? [] : [() => run()]
  for (const job of [...others, removeOrphans, expireSnapshots])
    await expect(job(ports, request)).rejects.toThrow(/s3:\/\/lake\S+: it is archived in GLACIER; restore it/)
  const after = await table.objects()
  expect(after).toEqual(expect.arrayContaining(before))
  expect(after.filter((location) => location.includes('damage'))).toEqual([])
})
