// Random schemas and rows, and what a column of them must hold. A value is its plain-encoded bytes.
import type { LeafNode, SchemaNode } from '../../../../shared/parquet/schema.ts'

export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  const fraction = () => {
    state = (state + 0x6d2b79f5) | 0
    let t = Math.imul(state ^ (state >>> 15), state | 1)
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61)
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32
  }
  const below = (limit: number) => Math.floor(fraction() * limit)
  return {
    below,
    chance: (probability: number) => fraction() < probability,
    pick: <T>(options: readonly T[]): T => options[below(options.length)],
    bytes: (length: number) => Buffer.from(Array.from({ length }, () => below(256))),
  }
}
export type Rng = ReturnType<typeof seeded>

export function int(value: number | bigint, width: number): Buffer {
  const bytes = Buffer.alloc(8)
  bytes.writeBigUInt64LE(BigInt.asUintN(64, BigInt(value)))
  return bytes.subarray(0, width)
}

export const double = (value: number) => Buffer.from(Float64Array.of(value).buffer)
const float = (value: number) => Buffer.from(Float32Array.of(value).buffer)
const hex = (text: string) => Buffer.from(text, 'hex')
const signed = (rng: Rng, limit: number) => rng.below(2 * limit) - limit
const integer = (width: number) => (rng: Rng) =>
  rng.pick([
    rng.bytes(width),
    int(signed(rng, 99), width),
    int(2n ** BigInt(width * 8 - 1) - BigInt(rng.below(2)), width),
  ])
const text = (rng: Rng) =>
  Buffer.from(
    rng.pick(['', '', 'é'.repeat(31), 'x'.repeat(70)]) +
      Array.from({ length: rng.below(7) }, () => rng.pick(['a', 'b', '\x7f', 'ÿ', '雪', '😀'])).join(''),
  )
const decimal = (precision: number) => ({ type: 'DECIMAL', precision, scale: 2 }) as const

type Kind = Pick<LeafNode, 'physicalType' | 'typeLength' | 'logicalType'>
const KINDS: [Kind, (rng: Rng) => Buffer][] = [
  [{ physicalType: 'BOOLEAN' }, (rng) => Buffer.of(rng.below(2))],
  [{ physicalType: 'INT32' }, integer(4)],
  [{ physicalType: 'INT64' }, integer(8)],
  [{ physicalType: 'INT32', logicalType: { type: 'INTEGER', bitWidth: 32, isSigned: false } }, integer(4)],
  [{ physicalType: 'INT64', logicalType: { type: 'INTEGER', bitWidth: 64, isSigned: false } }, integer(8)],
  [{ physicalType: 'INT32', logicalType: { type: 'DATE' } }, (rng) => int(signed(rng, 1e5), 4)],
  [
    { physicalType: 'INT64', logicalType: { type: 'TIMESTAMP', unit: 'MICROS', isAdjustedToUTC: false } },
    (rng) => int(signed(rng, 2e15) + rng.below(1e6), 8),
  ],
  [
    { physicalType: 'INT64', logicalType: { type: 'TIME', unit: 'MICROS', isAdjustedToUTC: false } },
    (rng) => int(rng.below(864e8), 8),
  ],
  [{ physicalType: 'INT64', logicalType: decimal(18) }, (rng) => int(signed(rng, 9e17), 8)],
  [
    { physicalType: 'INT96' },
    (rng) => Buffer.concat([int(rng.below(864e8) * 1000, 8), int(2440000 + rng.below(9999), 4)]),
  ],
  [
    { physicalType: 'FLOAT' },
    (rng) =>
      rng.chance(0.01)
        ? hex(rng.pick(['0100c07f', '010080ff']))
        : float(rng.pick([0, -0, Infinity, signed(rng, 1e6) / 7])),
  ],
  [
    { physicalType: 'DOUBLE' },
    (rng) =>
      rng.chance(0.01)
        ? hex(rng.pick(['010000000000f07f', '070000000000f8ff']))
        : double(rng.pick([0, -0, -Infinity, signed(rng, 1e9) / 7])),
  ],
  [{ physicalType: 'DOUBLE' }, (rng) => double(signed(rng, 1e6) / 3)],
  [{ physicalType: 'BYTE_ARRAY', logicalType: { type: 'STRING' } }, text],
  [
    { physicalType: 'BYTE_ARRAY' },
    (rng) => (rng.chance(0.05) ? Buffer.alloc(60 + rng.below(60), 0xff) : rng.bytes(rng.below(9))),
  ],
  [{ physicalType: 'BYTE_ARRAY', logicalType: decimal(20) }, (rng) => rng.bytes(1 + rng.below(7))],
  [{ physicalType: 'FIXED_LEN_BYTE_ARRAY', typeLength: 3 }, (rng) => rng.bytes(3)],
  [{ physicalType: 'FIXED_LEN_BYTE_ARRAY', typeLength: 16, logicalType: { type: 'UUID' } }, (rng) => rng.bytes(16)],
  [
    { physicalType: 'FIXED_LEN_BYTE_ARRAY', typeLength: 11, logicalType: decimal(26) },
    (rng) => Buffer.concat([Buffer.of(rng.pick([0, 0xff])), rng.bytes(10)]),
  ],
]

/** A schema as Iceberg lays it out, and a maker of rows for it or for a variant of it. */
export function randomTable(rng: Rng) {
  const draws = new Map<number | undefined, (position: number) => Buffer>()
  let lastId = 0
  const field = (name: string, depth: number): SchemaNode => {
    const base = { name, fieldId: ++lastId, repetition: rng.chance(0.7) ? 'OPTIONAL' : 'REQUIRED' } as const
    const shape = depth < 3 ? rng.below(8) : -1
    if (shape === 0) return { ...base, children: [field('a', depth + 1), field('b', depth + 1)] }
    if (shape === 1) {
      const list: SchemaNode = { name: 'list', repetition: 'REPEATED', children: [field('element', depth + 1)] }
      return { ...base, logicalType: { type: 'LIST' }, children: [list] }
    }
    if (shape === 2) {
      const key: SchemaNode = { name: 'key', fieldId: ++lastId, repetition: 'REQUIRED', physicalType: 'INT32' }
      draws.set(key.fieldId, (position) => int(position, 4))
      const pairs: SchemaNode = {
        name: 'key_value',
        repetition: 'REPEATED',
        children: [key, field('value', depth + 1)],
      }
      return { ...base, logicalType: { type: 'MAP' }, children: [pairs] }
    }
    const [kind, draw] = rng.pick(KINDS)
    const pool = Array.from({ length: rng.pick([0, 0, 1, 3, 12, 70]) }, () => draw(rng))
    draws.set(base.fieldId, () => (pool.length > 0 ? rng.pick(pool) : draw(rng)))
    return { ...base, ...kind }
  }
  const schema = Array.from({ length: 2 + rng.below(5) }, (_, i) => field(`c${i}`, 0))

  const randomRows = (fields: SchemaNode[], count: number): Row[] => {
    const nullShare = rng.pick([0, 0, 0.1, 0.1, 0.6, 1])
    const record = (nodes: SchemaNode[], position: number) =>
      Object.fromEntries(nodes.map((node) => [keyOf(node), cell(node, position)]))
    const one = (node: SchemaNode, position: number) =>
      'children' in node ? record(node.children, position) : (draws.get(node.fieldId)?.(position) ?? int(position, 4))
    const cell = (node: SchemaNode, position: number): unknown => {
      if (node.repetition === 'REPEATED')
        return Array.from({ length: rng.chance(0.02) ? 12 : rng.below(4) }, (_, i) => one(node, i))
      return node.repetition === 'OPTIONAL' && rng.chance(nullShare) ? null : one(node, position)
    }
    return Array.from({ length: count }, () => record(fields, 0))
  }
  return { schema, randomRows }
}

/** The same table as an older file could have it: other names and order, stricter fields and a column since dropped. */
export function olderVariant(rng: Rng, schema: SchemaNode[]): SchemaNode[] {
  const vary = (node: SchemaNode): SchemaNode => ({
    ...node,
    name: `old_${node.name}`,
    repetition: node.repetition === 'OPTIONAL' && rng.chance(0.4) ? 'REQUIRED' : node.repetition,
    ...('children' in node && { children: node.children.map(vary).reverse() }),
  })
  return [{ name: 'c0', fieldId: 9999, repetition: 'OPTIONAL', physicalType: 'INT32' }, ...schema.map(vary).reverse()]
}

/** By field id. A repeated group, which has none, is an array under `items`. */
export type Row = Record<string, unknown>
const keyOf = (node: SchemaNode) => node.fieldId ?? 'items'

export interface Entry {
  repetition: number
  definition: number
  value: Buffer | undefined
}

export function leafPaths(nodes: SchemaNode[]): SchemaNode[][] {
  return nodes.flatMap((node) =>
    'children' in node ? leafPaths(node.children).map((path) => [node, ...path]) : [[node]],
  )
}

export function shred(path: SchemaNode[], rows: Row[]): Entry[] {
  const entries: Entry[] = []
  const visit = (parent, depth: number, repetition: number, definition: number, lists: number) => {
    const node = path[depth]
    if (!node) return void entries.push({ repetition, definition, value: parent })
    const cell = parent[keyOf(node)]
    const isList = node.repetition === 'REPEATED'
    const items = isList ? cell : cell === null ? [] : [cell]
    if (items.length === 0) entries.push({ repetition, definition, value: undefined })
    for (const [i, item] of items.entries()) {
      const level = definition + (node.repetition === 'REQUIRED' ? 0 : 1)
      visit(item, depth + 1, i === 0 ? repetition : lists + 1, level, lists + (isList ? 1 : 0))
    }
  }
  for (const row of rows) visit(row, 0, 0, 0, 0)
  return entries
}

/** A JavaScript value that sorts as the type says. */
export function sortKey({ physicalType, logicalType }: LeafNode, bytes: Uint8Array): number | bigint | string {
  const value = Buffer.from(bytes)
  if (physicalType === 'FLOAT') return value.readFloatLE()
  if (physicalType === 'DOUBLE') return value.readDoubleLE()
  const isInteger = physicalType === 'INT32' || physicalType === 'INT64'
  if (!isInteger && logicalType?.type !== 'DECIMAL') return value.toString('hex')
  const unsigned = BigInt(`0x${(isInteger ? value.reverse() : value).toString('hex')}`)
  return logicalType?.type === 'INTEGER' && !logicalType.isSigned ? unsigned : BigInt.asIntN(value.length * 8, unsigned)
}

export function summarize(leaf: LeafNode, entries: Entry[]) {
  const values = entries.flatMap(({ value }) => (value ? [{ value, key: sortKey(leaf, value) }] : []))
  const ordered = values
    .filter(({ key }) => !Number.isNaN(key))
    .sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0))
  const bounded = leaf.physicalType === 'INT96' ? [] : ordered
  return {
    nulls: entries.length - values.length,
    nans: values.length - ordered.length,
    min: bounded[0]?.value,
    max: bounded.at(-1)?.value,
  }
}
