import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { connect } from '../../library/index.ts'
import { tempFolder } from '../shared/adapters/contract/support.ts'
import { locationsIn } from '../support/ports.ts'
import { command, folderPorts, runFirn } from '../support/run-firn.ts'
import { catalogSchema, sqliteFile } from '../support/sql-schema.ts'
import { range, TestTable } from '../support/test-table.ts'

async function folderWith(files) {
  const cwd = tempFolder()
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true })
    writeFileSync(join(cwd, path), content)
  }
  const table = new TestTable(await folderPorts(), join(cwd, 'table'))
  return { cwd, table, firn: (...args) => runFirn(['import', ...args], { cwd }) }
}

test('prints the inferred schema, and knows the source by any path', async () => {
  const { cwd, table, firn } = await folderWith({ 'raw/dt=1/a.csv': 'id;name\n1;x\n', 'raw/_SUCCESS': '' })
  const { stdout } = await firn('raw/', 'table', '--separator', ';')
  expect(stdout).toContain(
    'Created table, partitioned by dt, with this inferred schema:\n  id bigint, name string, dt string',
  )
  expect(stdout).toMatch(/Imported 1 CSV file \(12 B\) into table: 1 row in 1 file/)
  symlinkSync(join(cwd, 'raw'), join(cwd, 'link'))
  for (const source of ['./raw', `file://${cwd}/raw`, 'link', 'link/dt=1/a.csv'])
    expect((await firn(source, 'table')).stdout).toMatch(/^Nothing new.*\nPassed over 1 file imported before/)
  renameSync(join(cwd, 'raw'), join(cwd, 'moved'))
  expect((await firn('moved', 'table')).stdout).toContain('Left alone: it is a copy of a file')
  expect(await table.rows()).toEqual([{ id: 1n, name: 'x', dt: '1' }])
})

test('reports a link to a folder, whose files it does not read', async () => {
  const { cwd, table, firn } = await folderWith({ 'raw/dt=1/a.csv': '1\n', 'other/a.csv': '2\n' })
  for (const name of ['dt=2', '.hidden']) symlinkSync(join(cwd, 'other'), join(cwd, 'raw', name))
  const { leftAlone } = (await firn('raw', 'table', '--schema', 'id int', '--json')).json()
  expect(leftAlone).toEqual([{ subject: join(cwd, 'raw/dt=2'), reason: expect.stringContaining('link') }])
  expect(await table.ids()).toEqual([1])
})

test('a bad value names its file, also in JSON', async () => {
  const { cwd, firn } = await folderWith({ 'a.csv': '1\nx\n' })
  const run = await firn('a.csv', 'table', '--schema', 'id int', '--json')
  expect(run.code).toBe(1)
  expect(run.json().error).toEqual({ file: join(cwd, 'a.csv'), message: expect.stringMatching(/line 2.*id/) })
})

test.each([
  [['raw', 'table', '--format', 'xml'], '--format'],
  [['raw', 'table', '--schema', 'id integr'], 'integr'],
  [['raw', 'table', '--time-zone', 'Berlin'], '--time-zone'],
  [['raw', 'table', '--skip-header-lines', 'one'], '--skip-header-lines'],
  [['', 'table'], 'the source is empty'],
  [['raw', ' '], 'the table is empty'],
  [['.', 'table'], 'overlap'],
])('%j is a wrong call', async (args, message) => {
  const { cwd, firn } = await folderWith({ 'raw/a.csv': '1\n' })
  expect(await firn(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) })
  expect(existsSync(join(cwd, 'table'))).toBe(false)
})

test.each(['SIGINT', 'SIGKILL'])('after %s, the next run adds every row once', async (signal) => {
  const { cwd, table, firn } = await folderWith(
    Object.fromEntries(range(0, 200).map((id) => [`raw/p=${id}/a.csv`, `${id}\n`])),
  )
  const args = ['raw', 'table', '--schema', 'id int']
  const child = spawn(process.execPath, [command, 'import', ...args], { cwd, stdio: 'ignore' })
  const ended = once(child, 'exit')
  await vi.waitUntil(() => existsSync(join(cwd, 'table/data')), { timeout: 20_000, interval: 2 })
  child.kill(signal)
  await ended
  expect((await firn(...args)).code).toBe(0)
  expect(await table.ids()).toEqual(range(0, 200))
  if (signal === 'SIGINT') expect(await locationsIn(table.ports.store, join(cwd, 'table/data'))).toHaveLength(200)
})

test('the library imports into a catalog, and reports its progress', async () => {
  const { cwd } = await folderWith({ 'raw/a.json': '{"ID":1}\n' })
  const firn = await connect({
    catalog: sqliteFile(cwd, catalogSchema(1)).uri,
    catalogName: 'lake',
    warehouse: join(cwd, 'lake'),
  })
  const steps = []
  const report = await firn.import(join(cwd, 'raw'), 'db.events', {
    schema: 'id int',
    onProgress: (state) => steps.push(state),
  })
  expect(report).toMatchObject({ outcome: 'committed', createsTable: true, rowsAdded: 1 })
  expect(steps.at(-1)).toEqual({ step: 'importing', files: 1, bytes: 9, bytesDone: 9 })
  expect(existsSync(join(cwd, 'lake/db/events/metadata/_imported'))).toBe(true)
  await expect(firn.import('raw', 'db.events', { inplace: true })).rejects.toThrow('there is no option inplace')
})
