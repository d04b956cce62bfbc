import { expect, test } from 'vitest'
import { maintainTable } from '../../../../shared/maintenance/maintain.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact } from '../compaction/steps.ts'
import { exists, expire, MINUTE } from './support.ts'

const maintain = (table, overrides) => {
  table.ports.clock.advance(MINUTE)
  return maintainTable(table.ports, { table: table.name, overrides: { 'firn.expiry.older-than': '1s', ...overrides } })
}
const NO_COMPACTION = { 'firn.compaction.enabled': 'false' }
const allExist = async (table, files) =>
  (await Promise.all(files.map(({ path }) => exists(table, path)))).every(Boolean)

/** A compaction's output is then spoiled, so that only its inputs hold its rows. */
async function damaged(spoil = (store, path) => store.write(path, Buffer.from('garbage'.repeat(100)))) {
  const table = await TestTable.create()
  const originals = await table.appendMany(5)
  await compact(table)
  const [{ path }] = await table.dataFiles()
  const bytes = await table.ports.store.read(path)
  await spoil(table.ports.store, path)
  await table.appendMany(5, { from: 15 })
  return { table, originals, path, bytes }
}

test.each([
  ['damaged', undefined],
  ['missing', (store, path) => store.delete([path])],
])(
  'a %s file keeps history and fails every run, even one that does not read it, until it is restored',
  async (_, spoil) => {
    const { table, originals, path, bytes } = await damaged(spoil)
    for (const overrides of [{}, NO_COMPACTION]) {
      const { outcome, errors } = await maintain(table, overrides)
      expect([outcome, errors.at(-1).message]).toEqual(['failed', expect.stringContaining(path)])
      expect(await allExist(table, originals)).toBe(true)
    }
    await table.ports.store.write(path, bytes)
    expect(await maintain(table, NO_COMPACTION)).toMatchObject({ outcome: 'done', expiry: { outcome: 'expired' } })
    expect(await table.ids()).toEqual(range(0, 30))
    expect((await table.objects()).filter((each) => each.includes('_firn'))).toEqual([])
  },
)

test('damage that a command found is resolved when the file leaves the table', async () => {
  const { table, path } = await damaged()
  await expect(compact(table)).rejects.toThrow(path)
  expect((await maintain(table, NO_COMPACTION)).expiry.kept).toContainEqual({
    reason: expect.stringContaining(path),
    snapshots: 10,
  })
  await table.rewrite({ remove: [{ path }], operation: 'delete' })
  expect(await maintain(table)).toMatchObject({ outcome: 'done', expiry: { outcome: 'expired' } })
})

test('a file that is written again, and is still damaged, resolves nothing', async () => {
  const { table, originals, path, bytes } = await damaged()
  await maintain(table)
  await table.ports.store.write(path, Buffer.from(bytes).fill(0xff, 4, 40))
  expect((await maintain(table, NO_COMPACTION)).outcome).toBe('failed')
  expect(await allExist(table, originals)).toBe(true)
})

test.each([
  ['a large file whose bounds it checks', (table, large) => [large, table.equalityDeleteFile(rowsWith([1]))]],
  [
    'a delete file that it would drop',
    async (table, large) => Array(2).fill(await table.positionDeleteFile([{ ...large, path: 'gone' }, [0]])),
  ],
])('damage that only the commit meets, in %s, keeps history too', async (_, prepare) => {
  const table = await TestTable.create()
  const large = await table.append(rowsWith(range(1000, 2000)))
  const originals = await table.appendMany(5)
  const [{ path }, deletes] = await prepare(table, large)
  await table.commit([await deletes])
  await table.ports.store.write(path, Buffer.from('garbage'.repeat(100)))
  const sizes = { 'firn.compaction.min-file-size-bytes': '1500', 'firn.compaction.target-file-size-bytes': '1MB' }
  expect(await maintain(table, sizes)).toMatchObject({
    outcome: 'failed',
    compaction: { filesRemoved: 5, deleteFilesRemoved: 0 },
    errors: [{ message: expect.stringContaining(path) }],
  })
  expect(await allExist(table, originals)).toBe(true)
})

test('firn expire warns, and goes on', async () => {
  const { table, path } = await damaged()
  await maintain(table)
  expect(await expire(table)).toMatchObject({ outcome: 'expired', warnings: [expect.stringContaining(path)] })
})

test('a damaged manifest keeps maintain from expiring the snapshots before it', async () => {
  const table = await TestTable.create()
  await table.appendMany(5)
  await table.ports.store.write((await table.entries())[0].manifest.manifest_path, Buffer.from('garbage'))
  expect(await maintain(table)).toMatchObject({ outcome: 'failed', skipped: [{ job: 'expiry' }] })
  expect((await table.json()).snapshots).toHaveLength(5)
})
