export interface TableListing {
  name: string
  /** The current metadata file, if the listing gives it at no further cost. */
  metadataLocation?: string
}

/** A table or view that a catalog does not serve, but knows of. Its files are not to be deleted. */
export interface Neighbour {
  /** For messages. It is none of the catalog's table names. */
  name: string
  metadataLocation: string
  /** Returns enough of its metadata for its location and properties. */
  loadHead(): Promise<TableVersion>
}

export interface ListingOptions {
  /** Tells the catalog whether it may skip a namespace, with all that is nested in it. */
  wantsNamespace?(namespace: string): boolean
  /** Whether to skip the namespaces that firn may not list, unless that is all of them. */
  skipClosed?: boolean
}

export interface TableVersion {
  metadataLocation: string
  /** The metadata file's text, decompressed. */
  metadataJson: string
  /** Whether the text is a server's rendering of the file, which may leave things out. */
  isSummary?: boolean
  /** Why none of the table's files may be deleted, as in a catalog that keeps history which the metadata does not show. */
  whyFilesStay?: string
  /** What tells this file from another that takes its name later, in a catalog where that can happen. */
  stamp?: string
}

/** What may spare a catalog the download of a long history. It is free to ignore these. */
export interface LoadOptions {
  /** A version in hand, which is returned if it is certainly still the current one. */
  known?: TableVersion
  /** The text need have no more than the table's UUID, location and properties. */
  headOnly?: boolean
}

/** A table's next version in two forms. A catalog takes one of them, and names and writes the file. */
export interface Proposal {
  /** Requirements and updates, as the body of a REST commit. It is text, so that 64-bit ids survive. */
  requestJson: string
  metadataJson: string
  /** `write.metadata.path`, or else the `metadata` folder of the table's location. */
  metadataFolder: string
  gzip: boolean
}

/** A table to create. */
export interface NewTable {
  /** Its folder. Default: the one that its name or its namespace gives. */
  location?: string
  /** Returns the text of its first metadata file, once the folder is known. */
  metadataAt(location: string): string
  /** Throws for a folder that the table must not get. A server that chooses is first asked for it, if it can say. */
  checkFolder?(location: string): void
}

export type CommitOutcome =
  /** `builtJson` is set where the catalog built the metadata from the updates, and so manages its files too. */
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
  /** Lists tables. With no options the list is complete or it throws, so it can show who else may own a file. */
  listTables(options?: ListingOptions): AsyncIterable<TableListing>
  /** Lists who else may own a file, such as the tables of the other catalogs in the same database. */
  listNeighbours?(): Promise<Neighbour[]>
  /** Returns the metadata file's location without reading the file. */
  currentLocation(table: string): Promise<string>
  load(table: string, options?: LoadOptions): Promise<TableVersion>
  /** Passes the access that the catalog gives for the table's files to the store, as `load` also does. */
  openFiles?(table: string): Promise<void>
  /** Throws, with the reason, if `commit` would refuse this table. Lets a job stop before it does costly work. */
  assertWritable(table: string): Promise<void>
  /**
   * Commits if the pointer is still `baseLocation` or, in a catalog that takes updates, if the requirements hold.
   * Throws only where the proposal certainly did not land.
   */
  commit(table: string, baseLocation: string, proposal: Proposal): Promise<CommitOutcome>
  /** Returns a new table's folder, or undefined if the catalog chooses. Changes nothing, and throws where `create` would. */
  locationFor(table: string, location?: string): Promise<string | undefined>
  /** Creates a table in a folder that holds nothing, and its namespace if that is missing. */
  create(table: string, definition: NewTable): Promise<'created' | 'exists'>
  /** Throws for a name that `register` would take, but that the table's writers could not use. */
  assertRegistrable?(table: string): Promise<void>
  /** Adds an existing table, and its namespace if that is missing. Throws if the name is taken. */
  register(table: string, metadataLocation: string): Promise<void>
  /**
   * Removes a table's entry, and deletes no file. A name that has no entry, such as a path-based table's, is no error.
   * This and `register` throw `UnsupportedError` where the catalog has no such call.
   */
  unregister(table: string): Promise<void>
}
