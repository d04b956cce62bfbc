// Small files that would take the independent check gigabytes.
import { expect, test } from 'vitest'
import { keysOf } from '../../../../shared/data/independent/deleted-rows.ts'
import { checkPage, checkRowGroup } from '../../../../shared/data/independent/limits.ts'
import { rowGroups } from '../../../../shared/data/independent/read.ts'
import { TestTable } from '../../../support/test-table.ts'

const MIB = 1024 * 1024
const FIELDS = [{ id: 1, name: 'doc', required: false, type: 'binary' }]

test('long keys are held as digests, which still tell them apart', () => {
  const cells = [0, 1, 0].map((last) => Buffer.alloc(MIB).fill(last, MIB - 1))
  const scan = (_, visit) => {
    for (const [row, cell] of cells.entries()) visit(row, cell)
  }
  const keys = keysOf({ rows: 3, scan }, [[]])
  expect(keys.map((key) => [key.length < 100, key === keys[0]])).toEqual([
    [true, true],
    [true, false],
    [true, true],
  ])
})

test('a page whose shared prefixes expand too far is not decoded', async () => {
  const table = await TestTable.create({ fields: FIELDS })
  const doc = Buffer.alloc(MIB / 4)
  const read = async (rows) => {
    const columnData = [{ name: 'doc', data: Array(rows).fill(doc), encoding: 'DELTA_BYTE_ARRAY' }]
    const parquet = { columnData, pageSize: 2 ** 30, rowGroupSize: rows, statistics: false }
    const file = await table.dataFile([{ doc }], { parquet })
    let bytes = 0
    for await (const { scan } of rowGroups(table.ports.store, [file], [(await table.load()).schema.fields]))
      scan(0, (_, cell) => {
        bytes += cell.length
      })
    return bytes
  }
  expect(await read(8)).toBe(2 * MIB)
  await expect(read(1100)).rejects.toThrow(/the independent check cannot read .*: a page decodes to 275 MB/)
})

test.each([
  [() => checkRowGroup(1, 600 * MIB), 'a row group takes 600 MB, and its limit is 512 MB'],
  [() => checkRowGroup(40_000_000, 1), 'a row group has 40,000,000 rows'],
  [() => checkPage(1, 300 * MIB), 'a page decodes to 300 MB, and its limit is 256 MB'],
  [() => checkPage(9_000_000, 1), 'a page has 9,000,000 values'],
])('what is too large to hold is refused with the reason (%#)', (check, reason) => expect(check).toThrow(reason))
