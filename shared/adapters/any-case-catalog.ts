import type { Catalog } from '../base/catalog.ts'
import { FirnError, TableNotFoundError } from '../base/errors.ts'

async function spellingsOf(catalog: Catalog, typed: string): Promise<string[]> {
  const wanted = typed.toLowerCase()
  const names: string[] = []
  const wantsNamespace = (namespace: string) => wanted.startsWith(`${namespace.toLowerCase()}.`)
  try {
    for await (const { name } of catalog.listTables({ wantsNamespace })) {
      if (name.toLowerCase() === wanted) names.push(name)
    }
    return names
  } catch {
    // Half a listing cannot show that a name is unambiguous.
    return []
  }
}

async function resolve(catalog: Catalog, typed: string): Promise<string> {
  try {
    await catalog.currentLocation(typed)
    return typed
  } catch (error) {
    if (!(error instanceof TableNotFoundError)) throw error
    const names = await spellingsOf(catalog, typed)
    if (names.length === 1) return names[0]
    if (names.length === 0) throw error
    throw new TableNotFoundError(`${typed}: no table is spelled so; write it as ${names.sort().join(' or ')}`)
  }
}

/**
 * Makes a catalog accept a table's name in another letter case, where only one table fits it. A name is resolved once,
 * so that a table dropped in mid-job is not mistaken for one that differs only in case.
 */
export function inAnyCase(catalog: Catalog): Catalog {
  const resolved = new Map<string, string>()
  const spell = async (typed: string): Promise<string> => {
    const name = resolved.get(typed) ?? (await resolve(catalog, typed))
    resolved.set(typed, name)
    return name
  }
  return {
    listTables: (options) => catalog.listTables(options),
    listNeighbours: async () => (await catalog.listNeighbours?.()) ?? [],
    currentLocation: async (table) => catalog.currentLocation(await spell(table)),
    load: async (table, options) => catalog.load(await spell(table), options),
    openFiles: async (table) => catalog.openFiles?.(await spell(table)),
    assertWritable: async (table) => catalog.assertWritable(await spell(table)),
    commit: async (table, baseLocation, proposal) => catalog.commit(await spell(table), baseLocation, proposal),
    locationFor: (table, location) => catalog.locationFor(table, location),
    create: async (table, definition) =>
      (await spellingsOf(catalog, table)).length > 0 ? 'exists' : catalog.create(table, definition),
    assertRegistrable: async (table) => catalog.assertRegistrable?.(table),
    async register(table, metadataLocation) {
      const [namesake] = await spellingsOf(catalog, table)
      if (namesake) throw new FirnError(`${table}: the catalog already has a table of this name, ${namesake}`)
      await catalog.register(table, metadataLocation)
    },
    // A removal takes the name as it is spelled, and never guesses.
    unregister: (table) => catalog.unregister(table),
  }
}
