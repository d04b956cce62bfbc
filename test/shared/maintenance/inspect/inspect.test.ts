import { randomBytes } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { describeInspection, describeSummary } from '../../../../cli/output/inspection.ts'
import { inspectionPage } from '../../../../library/report/page.ts'
import { compactTable } from '../../../../shared/maintenance/compaction/run.ts'
import { expireSnapshots } from '../../../../shared/maintenance/expiry/expire.ts'
import { estimateCost } from '../../../../shared/maintenance/inspect/cost-model.ts'
import { sizeHistogram } from '../../../../shared/maintenance/inspect/figures.ts'
import { inspectTable } from '../../../../shared/maintenance/inspect/inspect.ts'
import { folderPorts, runFirn } from '../../../support/run-firn.ts'
import { rowsWith, TestTable } from '../../../support/test-table.ts'

const [MB, DAY] = [1024 ** 2, 86_400_000]
const inspect = ({ ports, name }, options) => inspectTable(ports, { table: name, ...options })

test('the histogram divides files exactly where the policy does', () => {
  const files = [0, 16_383, 16_384, 99_999, 100_000, 200_000, 200_001].map((size) => ({ size }))
  const buckets = sizeHistogram([{ files }], { minFileSize: 100_000, maxFileSize: 200_000 })
  expect(buckets.map(({ fromBytes, fit, files }) => [fromBytes, fit, files])).toEqual([
    [0, 'small', 2],
    [16_384, 'small', 1],
    [65_536, 'small', 1],
    [100_000, 'good', 2],
    [200_001, 'large', 1],
  ])
})

test('the cost model charges for each request and state, and nothing for no work', () => {
  expect(estimateCost([]).usd).toBe(0)
  const files = Array.from({ length: 1024 }, () => ({ size: MB }))
  const cost = estimateCost([{ files, bytes: 1024 * MB, deletes: [] }])
  expect(cost).toMatchObject({ lambda: { invocations: 1 }, s3: { gets: 2048, puts: 25 }, stepFunctions: { usd: 0 } })
  expect(cost.s3.usd).toBeCloseTo(0.0008192 + 0.000125, 8)
  // The download alone takes 13 seconds of a 1.7 GB function.
  expect(cost.lambda.gbSeconds).toBeGreaterThan(23)
  // Past a small run's limit there is an execution: 100 rewrites in two rounds.
  const large = { files: files.map(() => ({ size: 100 * MB })), bytes: 100 * 1024 * MB, deletes: [] }
  expect(estimateCost([large])).toMatchObject({ lambda: { invocations: 108 }, stepFunctions: { transitions: 117 } })
})

test('each kind of delete is counted apart', async () => {
  const table = await TestTable.create()
  const [a, b, c] = await table.appendMany(3)
  await table.commit([await table.positionDeleteFile([a, [0, 1]]), await table.equalityDeleteFile(rowsWith([8]))])
  await table.upgrade(3)
  await table.commit(await table.deletionVectors([b, [0]], [c, [0, 1]]))
  expect(await inspect(table)).toMatchObject({
    deletes: {
      position: { files: 1, records: 2 },
      equality: { files: 1, records: 1 },
      vectors: { files: 2, records: 3 },
    },
    history: { operations: { append: 3, overwrite: 2 }, branches: 1, tags: 0 },
  })
})

test('what is called reclaimable is what expiry then deletes, and the table is then healthy', async () => {
  const table = await TestTable.create()
  await table.appendMany(5)
  expect((await inspect(table)).due).toEqual(['compact'])
  await compactTable(table.ports, { table: table.name })
  await table.ports.store.write(`${table.name}/data/stray`, Buffer.from('12345'))
  table.ports.clock.advance(6 * DAY)

  const before = await table.objects()
  const { due, reclaimable } = await inspect(table, { orphans: true })
  expect(await table.objects()).toEqual(before)
  expect([due, reclaimable.orphans]).toEqual([['expire', 'remove-orphans'], { files: 1, bytes: 5 }])
  const { filesDeleted, bytesDeleted } = await expireSnapshots(table.ports, { table: table.name })
  expect(reclaimable.expiry).toEqual({ snapshots: 5, files: filesDeleted, bytes: bytesDeleted })
  expect(reclaimable.bytes).toBe(bytesDeleted + 5)
  expect(describeInspection(await inspect(table))[0]).toMatch(/healthy$/)
})

test('history is priced in every form, with the setting that ends it until that is set', async () => {
  const table = await TestTable.create()
  const files = await table.appendMany(5)
  await compactTable(table.ports, { table: table.name })
  const forms = (inspection, summary = { tables: [inspection], failures: [] }) => [
    describeInspection(inspection).join('\n'),
    describeSummary(summary).join('\n'),
    inspectionPage(summary, 0),
  ]
  const off = await inspect(table, { overrides: { 'firn.expiry.older-than': '1d' } })
  expect(off.historyCost.replacedBytes).toBe(files.reduce((sum, { size }) => sum + size, 0))
  for (const text of forms(off)) expect(text).toMatch(/\$0.0001 a month.*set firn\.expiry\.older-than/s)
  await table.setProperties({ 'firn.expiry.older-than': '1d' })
  for (const text of forms(await inspect(table))) expect(text).not.toContain('firn.expiry')
})

test('history is never said to hold less than expiry would free, and large metadata draws a warning', async () => {
  const table = await TestTable.create()
  const file = await table.append([{ id: 1, region: 'eu', note: randomBytes(100_000).toString('hex') }])
  await table.rewrite({ remove: [file] })
  await table.edit((json) => {
    for (const { summary } of json.snapshots) delete summary['removed-files-size']
  })
  table.ports.clock.advance(6 * DAY)
  const { historyCost, reclaimable } = await inspect(table)
  expect(reclaimable.bytes).toBeGreaterThan(100_000)
  expect(historyCost.replacedBytes + historyCost.historyBytes).toBe(reclaimable.bytes)

  await table.setProperties({ padding: 'x'.repeat(17 * MB) })
  expect((await inspect(table)).warnings).toEqual([expect.stringMatching(/\(17 MB\) is close to the 20 MB limit/)])
})

test('an empty table, and one of which nothing may be deleted, are still described', async () => {
  const table = await TestTable.create({ properties: { 'gc.enabled': 'false' } })
  expect(describeInspection(await inspect(table)).join('\n')).toMatch(/0 files.*not known.*gc\.enabled is false/s)
})

test('a warehouse is inspected worst first, past a damaged table, and its page escapes names', async () => {
  const root = mkdtempSync(join(tmpdir(), 'firn-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  const ports = await folderPorts()
  const create = (name) => TestTable.create({ ports, location: join(root, 'db', name), partitionBy: 'region' })
  const [calm, broken, busy] = [await create('a'), await create('b'), await create('c<b>')]
  await broken.appendMany(1)
  writeFileSync((await broken.snapshot())['manifest-list'], 'damaged')
  await busy.appendMany(5, { region: '<script>' })

  const page = join(root, 'report.html')
  const result = await runFirn(['inspect', root, '--json', '--html', page])
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/db\/b.*damaged/) })
  expect(result.json()).toMatchObject({
    tables: [
      { table: busy.name, due: ['compact'] },
      { table: calm.name, due: [] },
    ],
    failures: [{ table: broken.name }],
  })
  expect(readFileSync(page, 'utf8')).toContain('region=&#60;script&#62;')
  expect(readFileSync(page, 'utf8')).not.toMatch(/<script|<b>/)
})
