// Steps and queries as SQL, in the form that most engines share. An engine replaces what it spells otherwise.
import { rowsOf } from '../model.ts'

export const text = (value) => `'${value}'`
export const list = (items, spell = String) => items.map((item) => spell(item)).join(', ')
export const orNull = (value, spell = String) => (value === null ? 'NULL' : spell(value))

/** A query's SQL. Names are in double quotes. */
export function selectOf({ where, count, extremes }, from) {
  const bounds = extremes?.map((name) => `min("${name}") AS "min_${name}", max("${name}") AS "max_${name}"`)
  const selected = count ? 'count(*) AS n' : (bounds?.join(', ') ?? '*')
  return `SELECT ${selected} FROM ${from}${where ? ` WHERE ${where}` : ''}`
}

export const withBackticks = (sql) => sql.replaceAll('"', '`')

/** The types that every engine spells alike, apart from their case. */
export const COMMON_TYPES = {
  boolean: 'boolean',
  int: 'int',
  long: 'bigint',
  float: 'float',
  double: 'double',
  'decimal(9,2)': 'decimal(9,2)',
  'decimal(38,10)': 'decimal(38,10)',
  date: 'date',
}

/**
 * Returns a function from a step to its statements. `types` maps each type to the engine's name for it. A value is cast
 * from text unless `literals` has its type. `statements` adds to and replaces the common ones.
 */
export function dialect({ types, literals = {}, nulls = {}, statements }) {
  const definition = ({ name, type }) => `"${name}" ${types[type]}`
  const literal = (value, type) =>
    `CAST(${value === null ? (nulls[type] ?? 'NULL') : (literals[type] ?? text)(value)} AS ${types[type]})`
  const insert = (table, step, model) => {
    const tuple = (row) => `(${list(model.columns, ({ name, type }) => literal(row[name], type))})`
    return `INSERT INTO ${table} VALUES ${list(rowsOf(model, step), tuple)}`
  }
  const all = {
    insert,
    upsert: insert,
    delete: (table, { ids }) => `DELETE FROM ${table} WHERE id IN (${list(ids)})`,
    'add-column': (table, { column }) => `ALTER TABLE ${table} ADD COLUMN ${definition(column)}`,
    'drop-column': (table, { name }) => `ALTER TABLE ${table} DROP COLUMN ${name}`,
    'rename-column': (table, { name, to }) => `ALTER TABLE ${table} RENAME COLUMN ${name} TO ${to}`,
    widen: (table, { name, type }) => `ALTER TABLE ${table} ALTER COLUMN ${name} SET DATA TYPE ${types[type]}`,
    ...statements,
  }
  return (table, step, model) => {
    const definitions = step.columns && list(step.columns, definition)
    return [all[step.action](table, { ...step, definitions }, model)].flat()
  }
}

/** A partition field as Spark and DuckDB spell it. */
export const partitionField = ({ transform, source, width }) =>
  transform === 'identity' ? source : `${transform}(${width ? `${width}, ` : ''}${source})`

export const partitionedBy = (partition) =>
  partition.length > 0 ? `PARTITIONED BY (${list(partition, partitionField)})` : ''

/** The table properties that a `create` step asks for, as `'key' = 'value'` pairs. */
export function propertiesOf({ version = 2, codec }, more = {}) {
  const all = { 'format-version': version, 'write.parquet.compression-codec': codec, ...more }
  const given = Object.entries(all).filter(([, value]) => value !== undefined)
  return list(given, ([key, value]) => `'${key}' = '${value}'`)
}

export const TRANSFORMS = ['identity', 'day', 'truncate', 'bucket']
export const SCHEMA_CHANGES = ['add-column', 'rename-column', 'drop-column', 'widen']
