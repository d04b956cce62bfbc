import { expect, test } from 'vitest'
import { readColumns } from '../../../shared/parquet/read-columns.ts'
import type { LeafNode, SchemaNode } from '../../../shared/parquet/schema.ts'
import { cellsOf, dropping, Harness, startDuckDb } from './support/harness.ts'
import { checkAgainstModel, randomLayout, randomSettings, SEEDS } from './support/merge-checks.ts'
import { double, int, leafPaths, type Rng, type Row, randomTable, seeded, shred, sortKey } from './support/model.ts'
import { writeParquet } from './support/naive-writer.ts'

const duckdb = await startDuckDb()
const ROW_ID: SchemaNode = { name: 'row_id', fieldId: 5000, repetition: 'OPTIONAL', physicalType: 'INT64' }
const STRING = { physicalType: 'BYTE_ARRAY', logicalType: { type: 'STRING' } } as const

/** The table some changes later: at any depth, fields dropped, widened and added. */
function evolve(rng: Rng, schema: SchemaNode[]) {
  const constants = new Map<number, Buffer>()
  const widenings = new Map<number, (value: Buffer) => Buffer>()
  let lastId = 1000
  const added = (): SchemaNode => {
    const fieldId = ++lastId
    const hasDefault = rng.chance(0.5)
    const base = {
      name: `n${fieldId}`,
      fieldId,
      repetition: hasDefault && rng.chance(0.5) ? 'REQUIRED' : 'OPTIONAL',
    } as const
    const isText = rng.chance(0.5)
    if (hasDefault) constants.set(fieldId, isText ? Buffer.from(rng.pick(['', '雪'])) : rng.bytes(8))
    const shape = rng.below(6)
    if (shape === 0) return { ...base, children: [added(), added()] }
    if (shape > 1) return { ...base, ...(isText ? STRING : { physicalType: 'INT64' }) }
    const middle: SchemaNode = { name: 'list', repetition: 'REPEATED', children: [{ ...added(), name: 'element' }] }
    return { ...base, logicalType: { type: 'LIST' }, children: [middle] }
  }
  const widened = (leaf: LeafNode): LeafNode => {
    const to = (type: Partial<LeafNode>, convert) => {
      widenings.set(leaf.fieldId, (value) => convert(sortKey(leaf, value), value))
      return { ...leaf, ...type }
    }
    const { physicalType, logicalType } = leaf
    if (physicalType === 'INT32' && !logicalType) return to({ physicalType: 'INT64' }, (value) => int(value, 8))
    if (physicalType === 'FLOAT') {
      const nan = (bytes: Buffer) => Buffer.from(bytes[3] > 0x7f ? '000000200000f8ff' : '000000200000f87f', 'hex')
      return to({ physicalType: 'DOUBLE' }, (value, bytes) => (Number.isNaN(value) ? nan(bytes) : double(value)))
    }
    if (logicalType?.type === 'DATE') {
      const timestamp = { type: 'TIMESTAMP', unit: 'MICROS', isAdjustedToUTC: false } as const
      return to({ physicalType: 'INT64', logicalType: timestamp }, (days) => int(days * 86_400_000_000n, 8))
    }
    if (logicalType?.type !== 'DECIMAL') return leaf
    return to(
      { physicalType: 'FIXED_LEN_BYTE_ARRAY', typeLength: 16, logicalType: { ...logicalType, precision: 38 } },
      (value) => Buffer.from(BigInt.asUintN(128, value).toString(16).padStart(32, '0'), 'hex'),
    )
  }
  const changed = (node: SchemaNode): SchemaNode => {
    if (!('children' in node)) return rng.chance(0.6) ? widened(node) : node
    const isStruct = !node.logicalType && node.repetition !== 'REPEATED'
    return { ...node, children: isStruct ? struct(node.children) : node.children.map(changed) }
  }
  const struct = (fields: SchemaNode[]) => [added(), ...fields.filter(() => rng.chance(0.7)).map(changed)]

  const record = (fields: SchemaNode[], old: Row): Row =>
    Object.fromEntries(fields.map((node) => [node.fieldId ?? 'items', cell(node, old[node.fieldId ?? 'items'])]))
  const cell = (node: SchemaNode, old) => {
    if (node.repetition === 'REPEATED' && 'children' in node)
      return (old ?? []).map((item) => record(node.children, item))
    const value = old === undefined ? (constants.get(node.fieldId) ?? null) : old
    if (value === null) return null
    return 'children' in node ? record(node.children, old ?? {}) : (widenings.get(node.fieldId)?.(value) ?? value)
  }
  const evolved = struct(schema)
  return { evolved, constants, readAsEvolved: (row: Row) => record(evolved, row) }
}

/** The schema without its lists and maps. */
const flatPart = (fields: SchemaNode[]): SchemaNode[] =>
  fields.flatMap((node) => {
    if (!('children' in node)) return node
    const children = node.logicalType ? [] : flatPart(node.children)
    return children.length > 0 ? { ...node, children } : []
  })

const printed = (cells: (Buffer | null | undefined)[]) => cells.map((cell) => cell?.toString('hex') ?? 'null').join()

async function mergeEvolvedTable(seed: number) {
  const rng = seeded(seed + 1e6)
  const bench = new Harness()
  const { schema, randomRows } = randomTable(rng)
  const { evolved, constants, readAsEvolved } = evolve(rng, schema)
  const settings = randomSettings(rng)
  const rows: Row[] = []
  const inputs = []
  for (let file = rng.below(3); file >= 0; file--) {
    const hasRowIds = rng.chance(0.5)
    const nullShare = rng.pick([0, 0.01, 0.5])
    const own = randomRows(schema, rng.pick([1, 120, 400])).map((row) => ({
      ...row,
      5000: hasRowIds && !rng.chance(nullShare) ? int(rng.below(50), 8) : null,
    }))
    const input = {
      ...(await bench.write(hasRowIds ? [...schema, ROW_ID] : schema, own, randomLayout(rng, settings))),
      constants,
    }
    const seen = own.map(readAsEvolved)
    const keys = flatPart(evolved)
    expect((await cellsOf(readColumns(input, keys))).map(printed)).toEqual(
      leafPaths(keys).map((path) => printed(shred(path, seen).map(({ value }) => value))),
    )

    const [start, step] = [rng.pick([0, 2 ** 32 - 60]), rng.pick([0, 1])]
    const dropShare = rng.pick([0, 0.01, 0.5])
    const isDropped = own.map((_, i) => (file > 0 || i > 0) && rng.chance(dropShare))
    inputs.push({
      ...input,
      backfills: [{ fieldId: 5000, start, step }],
      droppedRows: dropping(own.length, (i) => isDropped[i]),
    })
    rows.push(
      ...seen
        .map((row, i) => ({ ...row, 5000: own[i][5000] ?? int(start + step * i, 8) }))
        .filter((_, i) => !isDropped[i]),
    )
  }
  const target = [...evolved, ROW_ID]
  const { outputs, skipped } = await bench.merge(target, inputs, settings)
  expect(skipped).toEqual([])
  await checkAgainstModel(bench, outputs, target, rows, settings)
  const merged = duckdb.source(await Promise.all(outputs.map(({ location }) => bench.store.read(location))))
  expect((await duckdb.rows(merged)).join('\n')).toBe(
    (await duckdb.rows(duckdb.source([await writeParquet(target, rows)]))).join('\n'),
  )
}

test('random tables merge exactly into a later schema, with rows dropped and row ids filled in', {
  timeout: SEEDS * 2000,
}, async () => {
  for (let seed = 0; seed < SEEDS / 2; seed++) {
    await mergeEvolvedTable(seed).catch((error) => {
      error.message = `seed ${seed}: ${error.message}`
      throw error
    })
  }
})
