import { JsonFields } from '../../iceberg/metadata/json.ts'
import type { Snapshot, TableMetadata } from '../../iceberg/metadata/table-metadata.ts'

/** What the branch main has pointed at, by the snapshot log. */
export class Timeline {
  readonly #snapshots: TableMetadata['snapshots']
  readonly #log: { sinceMs: number; id: bigint }[]

  constructor({ json, snapshots }: TableMetadata) {
    this.#snapshots = snapshots
    this.#log = new JsonFields(json, 'the table metadata')
      .objects('snapshot-log')
      .map((entry) => ({ sinceMs: entry.number('timestamp-ms'), id: entry.long('snapshot-id') }))
  }

  /** Undefined for a table with no history. */
  get startMs(): number | undefined {
    return this.#log.at(0)?.sinceMs
  }

  /** What a reader saw at that instant. Undefined where history no longer tells. */
  at(instantMs: number): Snapshot | undefined {
    const index = this.#log.findLastIndex(({ sinceMs }) => sinceMs <= instantMs)
    if (index < 0) return undefined
    // An expiry may take entries out of the middle of the log. The one before such a gap did not last until its end.
    const next = this.#log.at(index + 1)
    const parentId = next && this.#snapshots.get(next.id)?.parentId
    const isRollback = next && this.#log.findIndex(({ id }) => id === next.id) < index
    if (parentId !== undefined && !this.#snapshots.has(parentId) && !isRollback) return undefined
    return this.#snapshots.get(this.#log[index].id)
  }
}
