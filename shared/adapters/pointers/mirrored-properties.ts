// The copies of table properties that Glue and the metastore keep among a table's parameters. Pure.
import type { Proposal } from '../../base/catalog.ts'
import type { Parameters } from './hive-format.ts'

/** The new value of each property that a commit changes, or null if it is removed. */
export type PropertyChanges = ReadonlyMap<string, string | null>

/** The shortest limit on a parameter among the metastore's schemas. */
export const MAX_PARAMETER_LENGTH = 4000
const MAX_NAME_LENGTH = 255
const MAX_DESCRIPTION_LENGTH = 2048
/** The catalog's own, whatever a table's properties hold under these names. */
const POINTER = ['table_type', 'metadata_location', 'previous_metadata_location', 'EXTERNAL', 'uuid']

export function propertyChangesIn({ requestJson }: Proposal): PropertyChanges {
  type Update = { updates?: Record<string, string>; removals?: string[] }
  const changes = new Map<string, string | null>()
  if (!/"(set|remove)-properties"/.test(requestJson)) return changes
  for (const { updates = {}, removals = [] } of (JSON.parse(requestJson) as { updates: Update[] }).updates) {
    for (const [name, value] of Object.entries(updates)) changes.set(name, value)
    for (const name of removals) changes.set(name, null)
  }
  return changes
}

/** Applies changes. A copy that would not fit is removed, since it must neither fail the commit nor go stale. */
function mirrored(parameters: Parameters, changes: [string, string | null][]): Parameters {
  const copies = new Map(Object.entries(parameters))
  for (const [name, value] of changes) {
    if (POINTER.includes(name)) continue
    if (value === null || value.length > MAX_PARAMETER_LENGTH || name.length > MAX_NAME_LENGTH) copies.delete(name)
    else copies.set(name, value)
  }
  return Object.fromEntries(copies)
}

/** As Java does, copies each property but the owner, and gives `gc.enabled` Hive's name. */
export function hiveParameters(parameters: Parameters, changes: PropertyChanges): Parameters {
  const copies = [...changes].filter(([name]) => name.toLowerCase() !== 'hive.metastore.table.owner')
  const renamed = (name: string, value: string | null) =>
    name === 'gc.enabled' && value !== null ? 'external.table.purge' : name
  return mirrored(
    parameters,
    copies.map(([name, value]) => [renamed(name, value), value]),
  )
}

/** Java copies only the comment to Glue, and PyIceberg every property. So only the copies that exist are kept in step. */
export function glueFields(
  { Parameters = {}, Description }: { Parameters?: Parameters; Description?: string },
  changes: PropertyChanges,
): { Parameters: Parameters; Description?: string } {
  const copied = [...changes].filter(([name]) => Object.hasOwn(Parameters, name))
  return {
    Parameters: mirrored(Parameters, copied),
    Description: changes.get('comment')?.slice(0, MAX_DESCRIPTION_LENGTH) ?? Description,
  }
}
