export interface TableListing {
  name: string
  /** Where the listing gives it at no further cost. */
  metadataLocation?: string
}

export interface ListingOptions {
  /** The catalog may pass over a namespace that is not wanted, with all that is nested in it. */
  wantsNamespace?(namespace: string): boolean
  /** Passes over the namespaces that firn may not list, unless that is all of them. */
  skipClosed?: boolean
}

export interface TableVersion {
  metadataLocation: string
  /** The metadata file's text, decompressed. */
  metadataJson: string
  /** The text is a server's account of the file, and may leave things out. */
  isSummary?: boolean
}

/** The next version of a table, in two forms, of which a catalog takes one. It names the file and writes it. */
export interface Proposal {
  /** Requirements and updates, as the body of a REST commit. It is text, so that 64-bit ids survive. */
  requestJson: string
  metadataJson: string
  /** `write.metadata.path`, or else the `metadata` folder of the table's location. */
  metadataFolder: string
  gzip: boolean
}

export type CommitOutcome =
  /** `builtJson` is set where the catalog built the metadata from the updates, and so looks after its files too. */
  | { kind: 'landed'; metadataLocation: string; builtJson?: string }
  /** The proposal did not land and never will. */
  | { kind: 'lost'; reason: string }
  /** The proposal may have landed, or may yet land. Nothing that it names may be deleted. */
  | { kind: 'unknown'; reason: string }

/**
 * Holds each table's pointer to its current metadata. A table's name is `db.table`, or the location of a
 * path-based table. A name that the catalog does not know throws `TableNotFoundError`.
 */
export interface Catalog {
  /** With no options it is complete or it throws, so that a job can rule out another table's claim on a file. */
  listTables(options?: ListingOptions): AsyncIterable<TableListing>
  /** The pointer alone, without reading the metadata. */
  currentLocation(table: string): Promise<string>
  load(table: string): Promise<TableVersion>
  /** Where the catalog hands out the keys to a table's files, `load` gives them to the store. This does so too. */
  openFiles?(table: string): Promise<void>
  /** Throws, with the reason, if `commit` would refuse this table. Lets a job stop before it does costly work. */
  assertWritable(table: string): Promise<void>
  /**
   * Lands only if the pointer is still `baseLocation` or, in a catalog that takes updates, if the requirements hold.
   * Throws only where the proposal certainly did not land.
   */
  commit(table: string, baseLocation: string, proposal: Proposal): Promise<CommitOutcome>
  /** Adds an existing table, and its namespace if that is missing. Throws if the name is taken. */
  register(table: string, metadataLocation: string): Promise<void>
}
