export interface RecordKey {
  /** What the record is about: a table's name, or a folder. */
  subject: string
  /** One subject can have a record of each kind. */
  kind: string
}

export interface StoredRecord {
  value: unknown
  /** Changes with every write. */
  revision: string
}

/**
 * Small JSON records of firn's own, with consistent reads and conditional writes.
 * A write that reports `false` may have landed on an earlier try, so read again before deciding.
 */
export interface RecordStore {
  get(key: RecordKey): Promise<StoredRecord | undefined>
  /** Writes only if the record is still at `revision`, or, with none, still absent. It may vanish after `keepUntilMs`. */
  put(key: RecordKey, value: unknown, options: { revision: string | undefined; keepUntilMs: number }): Promise<boolean>
  /** Deletes only if the record is still at `revision`. */
  delete(key: RecordKey, revision: string): Promise<boolean>
}

export interface ListableRecords extends RecordStore {
  list(kind: string): Promise<{ subject: string; value: unknown }[]>
}
