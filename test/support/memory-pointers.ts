import { TableNotFoundError } from '../../shared/base/errors.ts'

/** A catalog's pointers, for `PointerCatalog`. No request fails, and no commit needs a lock. */
export function memoryPointers() {
  const locations = new Map()
  return {
    description: 'the test catalog',
    checksConditions: true,
    async *list() {
      for (const [name, metadataLocation] of locations) yield { name, metadataLocation }
    },
    async pointerOf(name) {
      if (!locations.has(name)) throw new TableNotFoundError(`${name}: no such table`)
      return { location: locations.get(name), version: locations.get(name) }
    },
    assertWritable: async () => {},
    takeTurn: async (name) => ({
      swap: async (_, location) => locations.set(name, location) && { kind: 'swapped' },
      end: async () => {},
    }),
    defaultLocation: async (name) => `s3://lake/${name.replace('.', '/')}`,
    add: async (name, { metadataLocation }) => Boolean(locations.set(name, metadataLocation)),
    remove: async (name) => void locations.delete(name),
  }
}
