// As much of a Hive metastore as firn uses. The interop suite runs the same contract on a real one.
import {
  fieldsOf,
  int,
  intOf,
  itemsOf,
  struct,
  structs,
  text,
  textMapOf,
  textOf,
  texts,
} from '../../../shared/adapters/hive/wire.ts'
import { startThriftServer } from './thrift-server.ts'

export const thrown = (id, message) => ({ fields: { [id]: struct({ 1: text(message) }) } })
const returned = (value) => ({ fields: { 0: value } })

/** An old one has neither the methods that take a request nor conditional changes. */
export async function startFakeMetastore({ isOld = false } = {}) {
  const databases = new Map<string, Map<string, object>>()
  /** In the order of their requests: the first holds the lock. */
  const locks = new Map<number, object>()
  let lockCount = 0
  const tablesIn = (name) => databases.get(textOf(name)) ?? new Map()
  const lockState = (id) => returned(struct({ 1: int(id), 2: int([...locks.keys()][0] === id ? 1 : 2) }))
  const withLock = (then) => (args) => {
    const id = intOf(fieldsOf(args[1])[1])
    return locks.has(id) ? then(id) : thrown(1, 'No such lock')
  }

  const methods = {
    set_ugi: () => returned(texts([])),
    get_all_databases: () => returned(texts([...databases.keys()])),
    get_all_tables: (args) => returned(texts([...tablesIn(args[1]).keys()])),
    get_table(args) {
      const table = tablesIn(args[1]).get(textOf(args[2]))
      return table ? returned(struct(table)) : thrown(2, 'table not found')
    },
    get_table_objects_by_name: (args) =>
      returned(structs(itemsOf(args[2]).map((name) => tablesIn(args[1]).get(textOf(name))))),
    get_database: ({ 1: name }) =>
      databases.has(textOf(name))
        ? returned(struct({ 1: name, 3: text(`s3://bucket/hive/${textOf(name)}.db`) }))
        : thrown(1, 'no such database'),
    create_database(args) {
      const name = textOf(fieldsOf(args[1])[1])
      return databases.has(name) ? thrown(1, 'already exists') : databases.set(name, new Map()) && returned()
    },
    drop_database(args) {
      if (args[2].scalar || args[3].scalar) return thrown(3, 'tables or files would have been deleted')
      if (tablesIn(args[1]).size > 0) return thrown(2, 'not empty')
      return databases.delete(textOf(args[1])) ? returned() : thrown(1, 'no such database')
    },
    create_table(args) {
      const table = fieldsOf(args[1])
      if (tablesIn(table[2]).has(textOf(table[1]))) return thrown(1, 'already exists')
      return tablesIn(table[2]).set(textOf(table[1]), table) && returned()
    },
    drop_table(args) {
      if (args[3].scalar !== false) return thrown(2, 'the files would have been deleted')
      return tablesIn(args[1]).delete(textOf(args[2])) ? returned() : thrown(1, 'table not found')
    },
    alter_table_with_environment_context(args) {
      const { expected_parameter_key: key, expected_parameter_value: value } = textMapOf(fieldsOf(args[4])[1])
      const current = textMapOf(tablesIn(args[1]).get(textOf(args[2]))[9])[key]
      if (!isOld && key !== undefined && current !== value)
        return thrown(2, `The table has been modified. The parameter value for key '${key}' is`)
      return tablesIn(args[1]).set(textOf(args[2]), fieldsOf(args[3])) && returned()
    },
    lock: (args) => locks.set(++lockCount, { 1: int(lockCount), 13: fieldsOf(args[1])[5] }) && lockState(lockCount),
    check_lock: withLock(lockState),
    heartbeat: withLock(() => returned()),
    unlock: withLock((id) => locks.delete(id) && returned()),
    show_locks: () => returned(struct({ 1: structs([...locks.values()]) })),
  }

  const server = await startThriftServer(({ name, fields }) => {
    if (!name.endsWith('_req')) return methods[name](fields)
    if (isOld) return { kind: 'exception', fields: { 1: text(`Invalid method name: '${name}'`), 2: int(1) } }
    const reply = methods[name.replace('_req', '')](fieldsOf(fields[1]))
    return reply.fields[0] ? returned(struct({ 1: reply.fields[0] })) : reply
  })
  return Object.assign(server, { databases, locks })
}
