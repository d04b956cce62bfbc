import { expect, test } from 'vitest'
import { intercept } from '../support/ports.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { prepare } from './steps.ts'

test('a manifest too large to hold is carried over whole, written once, and keeps a late delete alive', async () => {
  const table = await TestTable.create({ partitionBy: 'region' })
  const inputs = await Promise.all(range(0, 5).map((id) => table.dataFile(rowsWith([id]))))
  const large = { ...(await table.dataFile(rowsWith([50]))), size: 512 * 2 ** 20 }
  const { content, format, specId, size } = large
  const others = range(0, 50_000).map((i) => ({
    ...{ content, format, specId, size, recordCount: 1 },
    path: `${table.name}/data/${i}.parquet`,
    partition: ['us'],
  }))
  await table.commit([...inputs, large, ...others])
  const run = await prepare(table)

  // The first attempt sees no delete, and so has no use for the entry of the large file. The second needs it.
  const deletes = await table.equalityDeleteFile(rowsWith([50]))
  const manifestsWritten = [0]
  const store = intercept(table.ports.store, {
    write(real, location, bytes) {
      if (/-m\d+\.avro$/.test(location)) manifestsWritten[0]++
      return real(location, bytes)
    },
  })
  const catalog = intercept(table.ports.catalog, {
    async commit(real, ...args) {
      if (manifestsWritten.unshift(0) === 2) await table.commit([deletes])
      return real(...args)
    },
  })
  expect(await run.commit({ ...table.ports, store, catalog })).toMatchObject({ outcome: 'committed', filesRemoved: 5 })
  expect(manifestsWritten).toEqual([0, 0, 3])

  const live = (await table.entries()).filter(({ status }) => status !== 2)
  const expected = [...run.outputs, ...[large, deletes, ...others].map(({ path }) => path)]
  expect(live.map(({ path }) => path).sort()).toEqual(expected.sort())
  expect(live.find(({ path }) => path === large.path)).toMatchObject({ status: 0, sequence_number: 1n })
}, 120_000)
