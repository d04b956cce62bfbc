import type { ListingOptions, Proposal, TableListing, TableVersion } from '../../base/catalog.ts'
import type { FirnError } from '../../base/errors.ts'

export interface Pointer {
  location: string
  previousLocation: string | undefined
  /** What a swap is conditional on. */
  version: string
}

/** How one request to swap ended. */
export type Swap =
  | { kind: 'swapped' }
  /** Its condition failed. */
  | { kind: 'stale'; error: FirnError }
  /** It had no effect, and another would have none either. */
  | { kind: 'refused'; error: FirnError }
  /** It had no effect, but another may pass. */
  | { kind: 'busy'; error: FirnError }
  /** It may have taken effect, or may yet. */
  | { kind: 'unanswered'; error: FirnError }

/** One commit's turn at a table, under whatever lock the table's writers take. */
export interface Turn<P extends Pointer> {
  /** Sends one request, and never throws. */
  swap(from: P, location: string): Promise<Swap>
  /** Releases any lock, and never throws. `inDoubt` says that a request may still be in flight. */
  end(inDoubt: boolean): Promise<void>
}

/** The part of a catalog that differs between those which hold only a pointer for each table. */
export interface Pointers<P extends Pointer> {
  /** Such as "the Glue catalog". */
  readonly description: string
  /** Whether the server is known to check every swap's condition, however late the request arrives. */
  readonly checksConditions: boolean
  list(options: ListingOptions): AsyncIterable<TableListing>
  pointerOf(name: string): Promise<P>
  assertWritable(pointer: P): Promise<void>
  takeTurn(name: string, proposal: Proposal): Promise<Turn<P>>
  /** Returns the folder that a table of this name gets from its namespace, or else from the warehouse. */
  defaultLocation(name: string): Promise<string | undefined>
  /** Adds the table's namespace if that is missing. Only a catalog that then chooses a location for it has this. */
  addNamespace?(name: string): Promise<void>
  /** Adds a table. Returns false if the name is taken. */
  add(name: string, version: TableVersion): Promise<boolean>
  /** Removes a table's entry, if it is still there, and none of its files. */
  remove(name: string): Promise<void>
}
