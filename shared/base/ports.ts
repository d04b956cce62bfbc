import type { Catalog } from './catalog.ts'
import type { Clock } from './clock.ts'
import type { ObjectStore } from './object-store.ts'
import type { Random } from './random.ts'
import type { SpillSpace } from './spill.ts'

/** Everything that maintenance needs from the outside world. */
export interface Ports {
  store: ObjectStore
  catalog: Catalog
  clock: Clock
  random: Random
  /** Disk space for sorting. Without it, a group that is too large to sort in memory is left alone. */
  spill?: SpillSpace
  /** Asks a job to stop as soon as it can leave nothing behind. Its reason is the error that the job ends with. */
  signal?: AbortSignal
}
