import type { ListableRecords, RecordKey } from '../../base/record-store.ts'

/** Keeps records in memory. Everything in them can be rebuilt after a restart. */
export function memoryRecords(): ListableRecords {
  const records = new Map<string, { json: string; revision: string }>()
  const idOf = ({ kind, subject }: RecordKey) => `${kind} ${subject}`
  let writes = 0
  return {
    async get(key) {
      const record = records.get(idOf(key))
      return record && { value: JSON.parse(record.json), revision: record.revision }
    },
    async put(key, value, { revision }) {
      if (records.get(idOf(key))?.revision !== revision) return false
      records.set(idOf(key), { json: JSON.stringify(value), revision: String(++writes) })
      return true
    },
    list: async (kind) =>
      [...records]
        .filter(([id]) => id.startsWith(`${kind} `))
        .map(([id, { json }]) => ({ subject: id.slice(kind.length + 1), value: JSON.parse(json) })),
    delete: async (key, revision) => records.get(idOf(key))?.revision === revision && records.delete(idOf(key)),
  }
}
