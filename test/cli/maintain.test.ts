import { mkdtempSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { listTables } from '../../library/table-list.ts'
import { expectOnlyReachable, snapshotIds } from '../shared/maintenance/expiry/support.ts'
import { folderPorts, runFirn } from '../support/run-firn.ts'
import { range, TestTable } from '../support/test-table.ts'

const root = mkdtempSync(join(tmpdir(), 'firn-'))
afterAll(() => rmSync(root, { recursive: true }))
const ports = await folderPorts()

async function tableAt(path, properties) {
  const table = await TestTable.create({ ports, location: join(root, path), properties })
  await table.appendMany(6)
  return table
}

test("maintain applies the recipe to a warehouse, and one table's failure stops no other", async () => {
  const broken = await tableAt('wh/db/a')
  writeFileSync((await broken.snapshot())['manifest-list'], 'damaged')
  const [sound, optedOut] = [await tableAt('wh/db/b'), await tableAt('wh/db/c', { 'firn.enabled': 'false' })]
  const recipe = ['--target-file-size-bytes', '128MB', '--older-than', '0s', '--keep-metadata-files', '5']
  const { code, stdout, stderr } = await runFirn(['maintain', `${root}/wh,${root}/absent`, ...recipe])
  expect(code).toBe(1)
  expect(stderr).toMatch(/db\/a: compaction: .*damaged/)
  expect(stderr).toMatch(/absent: no path-based table/)
  expect(stdout).toMatch(/Expired 6 snapshots.*firn\.enabled is false.*4 tables, 2 failed/s)
  expect(await sound.ids()).toEqual(range(0, 18))
  await expectOnlyReachable(sound)
  expect((await sound.objects()).filter((each) => each.endsWith('.metadata.json'))).toHaveLength(6)
  expect(await snapshotIds(optedOut)).toHaveLength(6)
})

test('maintain deletes only where a table asks', async () => {
  const [plain, asking] = [await tableAt('plain'), await tableAt('asking', { 'firn.expiry.older-than': '0s' })]
  const { tables } = (await runFirn(['maintain', plain.name, asking.name, '--json'])).json()
  expect(tables.map(({ compaction, expiry }) => [compaction.outcome, expiry?.outcome])).toEqual([
    ['committed', undefined],
    ['committed', 'expired'],
  ])
  expect(await snapshotIds(plain)).toHaveLength(7)
})

test('expire and remove-orphans say what would go, and refuse an unsafe age as a wrong call', async () => {
  const table = await tableAt('single')
  const stray = join(table.name, 'data/stray')
  writeFileSync(stray, 'x')
  utimesSync(stray, 1000, 1000)
  const [expiry, orphans, ...wrong] = await Promise.all([
    runFirn(['expire', table.name, '--older-than', '0s', '--retain-last', '2', '--dry-run']),
    runFirn(['remove-orphans', 'single'], { cwd: root }),
    runFirn(['remove-orphans', table.name, '--older-than', '1h']),
    runFirn(['maintain', table.name, '--orphans-older-than', '1h']),
  ])
  expect(expiry.stdout).toMatch(/Would expire 4 snapshots.*Would delete 4 files \(.*KB\).*branch main +2/s)
  expect(orphans.stdout).toMatch(/Deleted 1 orphan .*data\/stray/s)
  for (const { code, stderr } of wrong) expect([code, stderr]).toEqual([2, expect.stringMatching(/--allow-recent/)])
  expect(await snapshotIds(table)).toHaveLength(6)
})

test("a catalog's tables are named singly, by lists and by patterns, each once", async () => {
  const catalog = { listTables: () => ['db.b', 'db.a', 'dbx.a', 'logs.a'].map((name) => ({ name })) }
  expect(await listTables({ catalog }, ['logs.a, db.a', 'db.*', 'none.*'], { pathBased: false })).toMatchObject({
    tables: ['logs.a', 'db.a', 'db.b'],
    failures: [{ table: 'none.*' }],
  })
})
