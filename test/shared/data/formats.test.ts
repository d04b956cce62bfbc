import { expect, test, vi } from 'vitest'
import { rewriteGroup } from '../../../shared/maintenance/compaction/rewrite.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'
import { compact, plan } from '../maintenance/compaction/steps.ts'

async function tableOf(files, rowsPerFile, properties = {}) {
  const table = await TestTable.create({ properties })
  // Ids are interleaved, so that a sort cannot put the files end to end.
  for (const file of range(0, files)) await table.append(rowsWith(range(0, rowsPerFile).map((i) => i * files + file)))
  return table
}

// The test setup overwrites each buffer as it is recycled, so anything that still pointed into one would be garbage.
test.each([
  ['a merge', {}],
  ['a sort', { strategy: 'sort', 'sort-order': 'id' }],
])('%s reads its Parquet inputs into a few buffers, and loses no value', async (_, flags) => {
  const table = await tableOf(30, 50, { 'write.parquet.compression-codec': 'uncompressed' })
  const byId = async () => (await table.rows()).toSorted((a, b) => a.id - b.id)
  const before = await byId()
  const read = vi.spyOn(table.ports.store, 'read')
  expect(await compact(table, { flags })).toMatchObject({ filesRemoved: 30, filesAdded: 1 })
  const buffers = read.mock.calls.flatMap(([, allocate], i) =>
    allocate ? read.mock.settledResults[i].value.buffer : [],
  )
  expect(buffers).toHaveLength(30)
  expect(new Set(buffers).size).toBeLessThanOrEqual(4)
  expect(await byId()).toEqual(before)
})

test.each(['parquet', 'avro'])(
  'a failed rewrite hands its %s outputs to discard, and deletes nothing',
  async (format) => {
    const table = await tableOf(6, 300, { 'write.format.default': format })
    const { store } = table.ports
    const { planContext, groups } = await plan(table)
    const before = await table.objects()
    // Each format checks its output once it is stored.
    for (const method of ['stat', 'readRange']) {
      const call = store[method].bind(store)
      store[method] = (path, ...rest) =>
        path.endsWith(`.${format}`) && !before.includes(path)
          ? Promise.reject(new Error('no answer'))
          : call(path, ...rest)
    }
    const discard = vi.fn()
    await expect(rewriteGroup({ ...table.ports, discard }, planContext, groups[0])).rejects.toThrow('no answer')
    const written = (await table.objects()).filter((path) => !before.includes(path))
    expect(written).toEqual([expect.stringMatching(`\\.${format}$`)])
    expect(discard.mock.calls).toEqual([[written]])

    await store.delete(written)
    await expect(compact(table)).rejects.toThrow('no answer')
    expect(await table.objects()).toEqual(before)
  },
)
