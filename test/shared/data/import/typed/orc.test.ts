import { expect, test } from 'vitest'
import { struct, writeOrc } from '../../../orc/writer.ts'
import { rowsOf, source } from './support.ts'

const format = 'orc'
const NOON = 1_738_411_200_000_000_000n

test("a wall clock is an instant in the given zone, and Spark's long is a wall clock", async () => {
  const ntz = { kind: 'long', attributes: { 'spark.sql.catalyst.type': 'timestamp_ntz' } }
  const file = await writeOrc(struct({ wall: 'timestamp', at: 'instant', ntz }), [
    [{ wall: NOON, at: NOON, ntz: NOON / 1000n }],
  ])
  const read = await source(file, { format, timeZone: 'Asia/Tokyo' })
  expect(read.schema).toBe('wall timestamp, at timestamp, ntz timestamp_ntz')
  expect(await read.rows()).toEqual([
    "{'wall': '2025-02-01 03:00:00+00', 'at': '2025-02-01 12:00:00+00', 'ntz': '2025-02-01 12:00:00'}",
  ])
})

test('a nanosecond is named by its row, across stripes', async () => {
  const file = await writeOrc(struct({ c: 'timestamp' }), [[{ c: NOON }, { c: null }], [{ c: NOON + 1n }]])
  await expect(rowsOf(file, { format })).rejects.toThrow(/^\/source\/0: in row 3, column c holds .* finer/)
  expect(await rowsOf(file, { format, schema: 'c timestamp_ns' })).toContain("{'c': '2025-02-01 12:00:00.000000001'}")
})

test('a union is named, and can be left out at any depth', async () => {
  const u = { kind: 'union', children: [] }
  const file = await writeOrc(struct({ u, s: struct({ u, x: 'int' }) }), [[{ u: null, s: { u: null, x: 1 } }]])
  await expect(source(file, { format })).rejects.toThrow('column u has a type that Iceberg lacks: uniontype')
  await expect(rowsOf(file, { format, schema: 's struct<x:int>' })).rejects.toThrow('column u is not in the table')
  expect(await rowsOf(file, { format, schema: 's struct<x:int>', leavesOutOthers: true })).toEqual(["{'s': {'x': 1}}"])
})

test('a file with neither rows nor columns adds nothing', async () => {
  const files = [await writeOrc(struct({}), []), await writeOrc(struct({ c: 'byte' }), [[{ c: -1 }]])]
  expect(await rowsOf(files, { format })).toEqual(["{'c': -1}"])
})

test("numbered columns cannot stay in place, nor can a folder's column with other values", async () => {
  const numbered = await source(await writeOrc(struct({ _col0: 'int' }), [[{ _col0: 1 }]]), {
    format,
    schema: 'id int',
  })
  await expect(numbered.adopt()).rejects.toThrow(/_col0 .* Import it by copying/)
  const file = await writeOrc(struct({ id: 'int', dt: 'int' }), [[{ id: 1, dt: 7 }], [{ id: 2, dt: 7 }]])
  const adopt = async (dt) => (await source(file, { format, folder: { dt } })).adopt()
  expect(await adopt(7)).toMatchObject({ format: 'ORC', recordCount: 2, splitOffsets: [3, expect.any(Number)] })
  await expect(adopt(8)).rejects.toThrow('other values than its folder')
})
