export interface TableListing {
  name: string
  /** Where the listing gives it at no further cost. */
  metadataLocation?: string
}

export interface TableVersion {
  metadataLocation: string
  /** The metadata file's text, decompressed. */
  metadataJson: string
}

/** The next version of a table. The catalog names the file and writes it. */
export interface Proposal {
  metadataJson: string
  /** `write.metadata.path`, or else the `metadata` folder of the table's location. */
  metadataFolder: string
  gzip: boolean
}

export type CommitOutcome =
  | { kind: 'landed'; metadataLocation: string }
  /** The proposal did not land and never will. */
  | { kind: 'lost'; reason: string }
  /** The proposal may have landed, or may yet land. Nothing that it names may be deleted. */
  | { kind: 'unknown'; reason: string }

/**
 * Holds each table's pointer to its current metadata. A table's name is `db.table`, or the location of a
 * path-based table. A name that the catalog does not know throws `TableNotFoundError`.
 */
export interface Catalog {
  listTables(): AsyncIterable<TableListing>
  /** The pointer alone, without reading the metadata. */
  currentLocation(table: string): Promise<string>
  load(table: string): Promise<TableVersion>
  /** Throws, with the reason, if `commit` would refuse this table. Lets a job stop before it does costly work. */
  assertWritable(table: string): Promise<void>
  /** Swaps the pointer only if it is still `baseLocation`. Throws only where the proposal certainly did not land. */
  commit(table: string, baseLocation: string, proposal: Proposal): Promise<CommitOutcome>
  /** Adds an existing table, and its namespace if that is missing. Throws if the name is taken. */
  register(table: string, metadataLocation: string): Promise<void>
}
