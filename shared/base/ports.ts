import type { Catalog } from './catalog.ts'
import type { Clock } from './clock.ts'
import type { ObjectStore } from './object-store.ts'
import type { Random } from './random.ts'
import type { SpillSpace } from './spill.ts'

/** Lets whoever runs a job unattended stop its commits. Either method throws to do so. */
export interface CommitGate {
  /** Checks that a table with these properties may be committed to at this moment. */
  check(properties: ReadonlyMap<string, string>): void
  /** Runs one attempt at a commit, which is given a store whose deletions are part of it. */
  during<Result extends { kind: string }>(attempt: (store: ObjectStore) => Promise<Result>): Promise<Result>
}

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
  commitGate?: CommitGate
}
