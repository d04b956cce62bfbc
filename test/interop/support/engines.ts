// DuckDB, ClickHouse and iceberg-rust: one process for each version, started by its first call.
import { tmpdir } from 'node:os'
import { installPython } from './install.ts'
import { pythonPeer, sortRows } from './python-peer.ts'

function engine(name, script, env = {}, processName = name) {
  const python = pythonPeer(processName, async () => ({ python: await installPython(name), env }), script)

  /** Runs a query in which `{table}` stands for the table of a local metadata file. Returns sorted canonical rows. */
  const query = async (location, text) => sortRows(await python('return query(location, text)', { location, text }))

  return {
    python,
    query,

    /** The same engine in a second process, for a test that may end it. */
    another: (purpose) => engine(name, script, env, `${name}-${purpose}`),
    version: () => python('return version'),

    /** Runs the statements in order, and returns the canonical rows of the last. iceberg-rust has no statements. */
    sql: (...statements) => python('return [sql(statement) for statement in statements][-1]', { statements }),

    read: (location, { where = 'true', columns = ['*'] } = {}) =>
      query(location, `SELECT ${columns.join(', ')} FROM {table} WHERE ${where}`),
  }
}

const versions = (script, names, env) =>
  Object.fromEntries(names.map((version) => [version, engine(`${script}-${version}`, script, env)]))

export const duckdb = versions('duckdb', ['1.4', '1.5'])
export const clickhouse = versions('clickhouse', ['25.5', '25.8', '26'], { TABLES_BELOW: tmpdir() })
export const icebergRust = engine('iceberg-rust', 'iceberg_rust')
