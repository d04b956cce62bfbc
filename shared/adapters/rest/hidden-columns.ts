// Asked for no keys, Lake Formation cuts a table's schema down to the columns that the caller is granted. A rewrite by
// that schema would drop the others from the data files. Nothing in the reply tells, so it is compared with the file.
import type { TableVersion } from '../../base/catalog.ts'
import { asDamage, UnsupportedError } from '../../base/errors.ts'
import { membersOf } from '../../base/json-text.ts'
import { HEAD_BYTES, readMetadata, startOfText } from '../../base/metadata-text.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { plural } from '../../base/quantities.ts'

const SCHEMA_KEYS = ['schemas', 'current-schema-id']

/** Returns the ids of the current schema's fields, at any depth. It reads no further than it must. */
function fieldIdsIn(metadataJson: string): Set<number> {
  const members = membersOf(metadataJson, SCHEMA_KEYS)
  const [schemas = [], id] = SCHEMA_KEYS.map((key) => JSON.parse(members.get(key) ?? 'null') ?? undefined)
  const current = (schemas as Record<string, unknown>[]).find((schema) => schema['schema-id'] === id)
  const ids = new Set<number>()
  // Format v1 may have only `schema`.
  const text = current ? JSON.stringify(current) : membersOf(metadataJson, ['schema']).get('schema')
  JSON.parse(text ?? '{}', (key, value) => (key === 'id' && typeof value === 'number' ? ids.add(value) : value))
  return ids
}

async function readFieldIds(store: ObjectStore, location: string): Promise<Set<number>> {
  const start = await store.readRange(location, 0, HEAD_BYTES)
  try {
    return fieldIdsIn(startOfText(start))
  } catch {
    // The schemas do not end in the first bytes.
    const { metadataJson } = await readMetadata(store, location)
    try {
      return fieldIdsIn(metadataJson)
    } catch (cause) {
      throw asDamage(location, cause)
    }
  }
}

/** Returns a check that throws if a server's reply lacks a column of its metadata file. It remembers the last file. */
export function checkingColumns(store: ObjectStore): (table: string, reply: TableVersion) => Promise<void> {
  let last: { metadataLocation: string; ids: Set<number> } | undefined
  return async (table, { metadataLocation, metadataJson }) => {
    const ids = last?.metadataLocation === metadataLocation ? last.ids : await readFieldIds(store, metadataLocation)
    last = { metadataLocation, ids }
    const shown = fieldIdsIn(metadataJson)
    const hidden = [...ids].filter((id) => !shown.has(id)).length
    if (hidden === 0) return
    throw new UnsupportedError(
      `${table}: the catalog hides ${plural(hidden, 'column')} of the table, which a rewrite would lose; grant firn every column, in Lake Formation with no filter`,
    )
  }
}
