import { messageOf } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'

/** Deletes files that a job wrote and never committed. It never throws, and returns a warning for each that stays. */
export async function discard(store: ObjectStore, locations: string[]): Promise<string[]> {
  if (locations.length === 0) return []
  const failures = await store
    .delete(locations)
    .catch((error) => [{ location: locations[0], reason: messageOf(error) }])
  return failures.map(({ location, reason }) => `the unused file ${location} is left: ${reason}`)
}
