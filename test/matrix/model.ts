// What a table should hold after each step, and from that the queries with their right answers.
import { isPlain, NESTED } from './columns.ts'

export const NO_TABLE = { columns: [], partition: [], rows: [] }

/** The rows that an insert or upsert writes. An upsert gives a key the values of another row. */
export function rowsOf({ columns }, { action, ids }) {
  const shift = action === 'upsert' ? 5000 : 0
  return ids.map((id) => ({ ...Object.fromEntries(columns.map(({ name, value }) => [name, value(id + shift)])), id }))
}

const without = (rows, ids) => rows.filter(({ id }) => !ids.includes(id))
const changeColumn = (columns, name, change) => columns.map((old) => (old.name === name ? { ...old, ...change } : old))

const EFFECTS = {
  create: (_, { columns, partition }) => ({ columns, partition }),
  insert: (model, step) => ({ rows: [...model.rows, ...rowsOf(model, step)] }),
  upsert: (model, step) => ({ rows: [...without(model.rows, step.ids), ...rowsOf(model, step)] }),
  delete: ({ rows }, { ids }) => ({ rows: without(rows, ids) }),
  'add-column': ({ columns }, { column }) => ({ columns: [...columns, column] }),
  'drop-column': ({ columns }, { name }) => ({ columns: columns.filter((column) => column.name !== name) }),
  'rename-column': ({ columns, rows }, { name, to }) => ({
    columns: changeColumn(columns, name, { name: to }),
    rows: rows.map((row) => ({ ...row, [to]: row[name] })),
  }),
  widen: ({ columns }, { name, type }) => ({ columns: changeColumn(columns, name, { type }) }),
  repartition: (_, { partition }) => ({ partition }),
}

export const afterStep = (model, step) => ({ ...model, ...EFFECTS[step.action](model, step) })

function extremesOf(rows, columns) {
  const pairs = columns.filter(isPlain).flatMap(({ name, type }) => {
    const key = type === 'string' ? String : BigInt
    const values = rows.map((row) => row[name] ?? null).filter((value) => value !== null)
    values.sort((a, b) => (key(a) < key(b) ? -1 : 1))
    return [
      [`min_${name}`, values[0] ?? null],
      [`max_${name}`, values.at(-1) ?? null],
    ]
  })
  return Object.fromEntries(pairs)
}

/**
 * The queries that every reader answers. Each has `count`, `extremes` (column names) or else selects whole rows, perhaps
 * with `where`. `expected` holds the part of the answer that every reader spells alike.
 */
export function queriesOf(table, { columns, rows }) {
  const checked = columns.filter((column) => isPlain(column) || NESTED.includes(column))
  const plain = (row) => Object.fromEntries(checked.map(({ name }) => [name, row[name] ?? null]))
  const extremes = table.extremes.map((names) => columns.filter(({ name }) => names.includes(name)))
  return [
    { name: 'all rows', expected: rows.map(plain) },
    ...table.filters.map(({ where, matches }) => ({ name: where, where, expected: rows.filter(matches).map(plain) })),
    { name: 'count(*)', count: true, expected: [{ n: rows.length }] },
    ...extremes.map((some) => ({
      name: `min and max of ${some.map(({ name }) => name).join(', ')}`,
      extremes: some.map(({ name }) => name),
      expected: [extremesOf(rows, some)],
    })),
  ]
}
