import { fileURLToPath } from 'node:url'
import { pyiceberg as peer } from '../../interop/support/index.ts'
import { NESTED, PRIMITIVES, RARE } from '../columns.ts'
import { inCatalog, restEndpoint } from '../lake.ts'
import { rowsOf } from '../model.ts'
import { SCHEMA_CHANGES, TRANSFORMS } from './sql.ts'

const script = fileURLToPath(new URL('pyiceberg_steps.py', import.meta.url))

/** Calls a function of pyiceberg_steps.py. */
const call = (name, ...args) =>
  peer.python(
    `import runpy
if script not in state: state[script] = runpy.run_path(script)
return state[script][name](*args)`,
    { script, name, args },
  )

/** PyIceberg's filters have plain text for dates and times. */
const filterOf = (where = 'true') => where.replace(/TIMESTAMP '(\S+) /g, "'$1T").replaceAll("DATE '", "'")

export const pyiceberg = {
  name: 'pyiceberg',
  title: 'PyIceberg',
  version: () => peer.python('import pyiceberg; return pyiceberg.__version__'),
  select: (table, { where, count = false, extremes = [] }) =>
    call('select', table.location, filterOf(where), count, extremes),
  writer: {
    ...inCatalog,
    types: Object.fromEntries([...PRIMITIVES, ...NESTED, ...RARE].map(({ type }) => [type, type])),
    can: [...TRANSFORMS, ...SCHEMA_CHANGES, 'repartition', 'drop-partition-column', 'delete', 'lz4'],
    write: async (name, step, model) =>
      call('write', await restEndpoint(), `db.${name}`, step, model.columns, step.ids ? rowsOf(model, step) : []),
  },
}
