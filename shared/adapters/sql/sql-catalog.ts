import { isAbsolute } from 'node:path'
import type { ListingOptions, LoadOptions, Neighbour, TableListing, TableVersion } from '../../base/catalog.ts'
import {
  FileError,
  FirnError,
  MissingFileError,
  messageOf,
  TableNotFoundError,
  UnsupportedError,
  UsageError,
} from '../../base/errors.ts'
import { localPathOf, schemeOf } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import { loadCurrent } from '../metadata-file.ts'
import { folderBelow } from '../new-table.ts'
import { PointerCatalog } from '../pointers/pointer-catalog.ts'
import type { Pointer, Pointers, Swap, Turn } from '../pointers/pointers.ts'
import { joinName, splitName } from '../table-name.ts'
import { CatalogRows, type Entry, keyOf, tableNameOf } from './catalog-rows.ts'
import { type Database, failureOf, WRITE_PROBE } from './database.ts'
import { Twins } from './twins.ts'

interface SqlPointer extends Pointer {
  name: string
  entry: Entry
}

interface SqlSettings {
  database: Database
  /** Without it, the database must hold only one catalog. */
  catalogName?: string
  /** Holds the new tables of a namespace that has no location. */
  warehouse?: string
}

type CatalogPorts = Omit<Ports, 'catalog'>

/** A catalog that is interchangeable with Java's `JdbcCatalog` and PyIceberg's `SqlCatalog`. */
export class SqlCatalog extends PointerCatalog<SqlPointer> {
  readonly #pointers: SqlPointers
  readonly #twins: Twins | undefined

  constructor(settings: SqlSettings, ports: CatalogPorts) {
    const { database } = settings
    const pointers = new SqlPointers(settings, ports)
    super(pointers, ports)
    this.#pointers = pointers
    this.#twins = database.file === undefined ? undefined : new Twins(database.file)
  }

  override async load(table: string, options?: LoadOptions): Promise<TableVersion> {
    const version = await this.#load(table, options)
    if (!this.#twins || options?.headOnly) return version
    return { ...version, whyFilesStay: await this.#twins.whyFilesStay(version.metadataLocation) }
  }

  override async assertWritable(table: string): Promise<void> {
    await super.assertWritable(table)
    const reason = await this.#twins?.whyNoCommit(await this.currentLocation(table))
    if (reason) throw new UnsupportedError(`${table}: ${reason}`)
  }

  assertRegistrable(table: string): Promise<void> {
    return this.#pointers.assertRegistrable(table)
  }

  /** PyIceberg stores a relative warehouse as it is given, and the file then only seems to be missing. */
  async #load(table: string, options?: LoadOptions): Promise<TableVersion> {
    try {
      return await super.load(table, options)
    } catch (error) {
      if (!(error instanceof FileError)) throw error
      const path = localPathOf(error.location)
      const isElsewhere = error instanceof MissingFileError && path !== undefined && !isAbsolute(path)
      if (!isElsewhere && !(path === undefined && schemeOf(error.location) === 'file')) throw error
      const wayOut = isElsewhere
        ? 'so run firn from the folder where the writer runs'
        : 'but reads as a file on another host; create the table in a warehouse such as file:///absolute/path'
      throw new FirnError(`${table}: its location, ${error.location}, is relative, ${wayOut}`)
    }
  }

  listNeighbours(): Promise<Neighbour[]> {
    return this.#pointers.neighbours()
  }
}

const listed = (names: string[]): string => names.map((name) => JSON.stringify(name)).join(', ')

class SqlPointers implements Pointers<SqlPointer> {
  readonly description: string
  readonly checksConditions = true
  readonly #rows: CatalogRows
  readonly #store: Ports['store']
  /** Once it is found it is kept, so that a second catalog does not stop a program that is running. */
  #catalogName: string | undefined
  readonly #isNamed: boolean
  readonly #warehouse: string | undefined

  constructor({ database, catalogName, warehouse }: SqlSettings, ports: CatalogPorts) {
    this.#warehouse = warehouse
    this.description = database.description
    this.#rows = new CatalogRows(database, ports)
    this.#store = ports.store
    this.#catalogName = catalogName
    this.#isNamed = catalogName !== undefined
  }

  /** Returns the catalog's name, or undefined if none was given and the database has none yet. */
  async #catalog(): Promise<string | undefined> {
    if (this.#catalogName !== undefined) return this.#catalogName
    const names = await this.#rows.catalogNames()
    if (names.length > 1) {
      throw new UsageError(`${this.description} holds the catalogs ${listed(names)}; choose one with --catalog-name`)
    }
    this.#catalogName ??= names.at(0)
    return this.#catalogName
  }

  /** Says so if the database has catalogs, and none of this name. */
  async #misnaming(catalog: string): Promise<string | undefined> {
    const names = await this.#rows.catalogNames()
    if (names.length === 0 || names.includes(catalog)) return undefined
    return `${this.description} has no catalog ${listed([catalog])}; --catalog-name takes ${listed(names)}`
  }

  async *list({ wantsNamespace = () => true }: ListingOptions): AsyncIterable<TableListing> {
    const catalog = await this.#catalog()
    if (catalog === undefined) return
    const entries = await this.#rows.inCatalog(catalog)
    const misnaming = entries.length === 0 && (await this.#misnaming(catalog))
    if (misnaming && this.#isNamed) throw new UsageError(misnaming)
    if (misnaming) {
      // The catalog that was found is gone, as when a warehouse is made anew.
      this.#catalogName = undefined
      return yield* this.list({ wantsNamespace })
    }
    for (const entry of entries) {
      if (!entry.isTable || entry.location === undefined) continue
      const isWanted = entry.namespace === '' || wantsNamespace(joinName(entry.namespace.split('.')))
      if (isWanted) yield { name: tableNameOf(entry), metadataLocation: entry.location }
    }
  }

  async neighbours(): Promise<Neighbour[]> {
    const catalog = await this.#catalog()
    if (catalog === undefined) return []
    const views = (await this.#rows.inCatalog(catalog)).filter(({ isTable }) => !isTable)
    return [...views, ...(await this.#rows.outside(catalog))].flatMap((entry) => {
      const name = `${tableNameOf(entry)} (${entry.isTable ? '' : 'a view '}in the catalog ${entry.catalog})`
      const { location } = entry
      if (location === undefined) return []
      const currentFile = async () => ({ location: (await this.#rows.find(entry))?.location ?? location })
      const loadHead = () => loadCurrent(this.#store, currentFile, { headOnly: true })
      return [{ name, metadataLocation: location, loadHead }]
    })
  }

  async pointerOf(name: string): Promise<SqlPointer> {
    const catalog = await this.#catalog()
    const entry = catalog === undefined ? undefined : await this.#rows.find(keyOf(catalog, name))
    if (entry && !entry.isTable) throw new UnsupportedError(`${name} is a view, and firn maintains only tables`)
    if (entry?.location === undefined) {
      const misnaming = catalog !== undefined && (await this.#misnaming(catalog))
      const advice = name.includes('.') && !name.includes('/') ? 'check the name' : 'write its name as db.table'
      throw new TableNotFoundError(`${name}: ${misnaming || `no such table in ${this.description}; ${advice}`}`)
    }
    const { location, previousLocation } = entry
    return { location, previousLocation, version: location, name, entry }
  }

  /** Also keeps a job from deleting by what a replica says, whose pointers may be old. */
  async assertWritable({ name }: SqlPointer): Promise<void> {
    await this.#rows.run(WRITE_PROBE).catch((error) => {
      throw failureOf(error) === 'refused' ? refusal(name, error) : error
    })
  }

  async takeTurn(): Promise<Turn<SqlPointer>> {
    return { swap: (from, location) => this.#swap(from, location), end: async () => {} }
  }

  async #swap({ name, entry, location: base }: SqlPointer, location: string): Promise<Swap> {
    try {
      if (await this.#rows.swap(entry, base, location)) return { kind: 'swapped' }
    } catch (cause) {
      const kind = failureOf(cause)
      if (kind !== 'busy' && kind !== 'unanswered') return { kind: 'refused', error: refusal(name, cause) }
      return { kind, error: new FirnError(`${name}: ${messageOf(cause)}`) }
    }
    // Row-level security and triggers drop an UPDATE without a word. No retry would pass.
    const current = await this.#rows.find(entry).catch(() => undefined)
    if (current?.location === base && current.isTable) {
      return { kind: 'refused', error: refusal(name, `${this.description} ignored the UPDATE of its row`) }
    }
    return { kind: 'stale', error: new FirnError(`${name}: another writer committed first`) }
  }

  /** PyIceberg cannot list a catalog with a table in no namespace, and no writer looks in a mistyped catalog. */
  async assertRegistrable(name: string): Promise<void> {
    splitName(name)
    const misnaming = await this.#misnaming(await this.#catalogToAddTo())
    if (misnaming) throw new UsageError(`${misnaming}. To begin another, first create a namespace in it with a writer`)
  }

  async #catalogToAddTo(): Promise<string> {
    const catalog = await this.#catalog()
    if (catalog !== undefined) return catalog
    throw new UsageError(`${this.description} has no catalog yet; give --catalog-name, as the table's writers will`)
  }

  async defaultLocation(name: string): Promise<string | undefined> {
    const { namespace, table } = splitName(name)
    const location = await this.#rows.namespaceLocation(keyOf(await this.#catalogToAddTo(), name))
    if (location) return folderBelow(location, table)
    return this.#warehouse && folderBelow(this.#warehouse, ...namespace, table)
  }

  async add(name: string, { metadataLocation }: TableVersion): Promise<boolean> {
    return this.#rows.insert(keyOf(await this.#catalogToAddTo(), name), metadataLocation)
  }

  async remove(name: string): Promise<void> {
    const catalog = await this.#catalog()
    const entry = catalog === undefined ? undefined : await this.#rows.find(keyOf(catalog, name))
    if (entry?.isTable) await this.#rows.delete(entry)
  }
}

function refusal(name: string, cause: unknown): FirnError {
  return new FirnError(
    `${name}: ${messageOf(cause)}; a commit needs the right to UPDATE iceberg_tables, on the primary`,
  )
}
