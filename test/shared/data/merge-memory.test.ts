// A file that is too large to decode stays where it is, and the rest of its group is merged.
import { expect, test, vi } from 'vitest'
import { range, TestTable } from '../../support/test-table.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { changesSince } from '../maintenance/expiry/support.ts'

const small = (id: number) => [{ id, region: 'eu', note: 'short' }]
const long = (count: number, bytes: number) =>
  range(0, count).map((i) => ({ id: 100 + i, region: 'eu', note: `${i}`.padEnd(bytes, 'x') }))

test.each([
  ['its page headers', long(40, 20_000), {}],
  ['decoding it', long(1, 100_000), {}],
  ['decoding it for a sort', long(1, 100_000), { 'sort-order': 'id desc' }],
])('as found from %s', async (_, rows, flags) => {
  const table = await TestTable.create()
  for (const id of [1, 2, 3]) await table.append([...small(id), ...small(50 - id)])
  const large = await table.dataFile(rows)
  await table.commit([large])
  for (const id of [4, 5, 6]) await table.append(small(id))
  const byId = async () => (await table.rows()).sort((a, b) => Number(a.id) - Number(b.id))
  const [before, objects] = [await byId(), await table.objects()]

  const report = await compact(table, { flags: { 'page-memory-bytes': '400KB', ...flags } })
  expect(report.leftAlone).toEqual([{ subject: large.path, reason: expect.stringContaining('page-memory-bytes') }])
  expect(await byId()).toEqual(before)
  const live = (await table.dataFiles()).map(({ path }) => path)
  expect([live.length, live.includes(large.path)]).toEqual([2, true])
  const { added } = await changesSince(table, objects)
  expect(added.filter((path) => path.endsWith('.parquet') || path.includes('_firn-damage'))).toEqual(
    live.filter((path) => path !== large.path),
  )
})

test('many such files cost one more attempt, and not one each', async () => {
  const table = await TestTable.create()
  const { path } = await table.append(small(1))
  await table.append(small(2))
  for (const _ of range(0, 5)) await table.append(long(1, 100_000))
  const read = vi.spyOn(table.ports.store, 'read')
  const report = await compact(table, { flags: { 'page-memory-bytes': '400KB' } })
  expect([report.filesRemoved, report.leftAlone.length]).toEqual([2, 5])
  expect(read.mock.calls.filter(([location]) => location === path).length).toBe(2)
})
