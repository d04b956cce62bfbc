import type { Catalog } from './catalog.ts'
import type { Clock } from './clock.ts'
import type { ObjectStore } from './object-store.ts'
import type { Random } from './random.ts'

/** Everything that maintenance needs from the outside world. */
export interface Ports {
  store: ObjectStore
  catalog: Catalog
  clock: Clock
  random: Random
}
