import {
  CreateDatabaseCommand,
  CreateTableCommand,
  DeleteTableCommand,
  GetDatabaseCommand,
  GetTableCommand,
  GlueClient,
  paginateGetDatabases,
  paginateGetTables,
  type Table,
  UpdateTableCommand,
} from '@aws-sdk/client-glue'
import type { ListingOptions, Proposal, TableListing, TableVersion } from '../../base/catalog.ts'
import { FirnError, messageOf, TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import type { Lock } from '../../base/lock.ts'
import type { Ports } from '../../base/ports.ts'
import { type Connection, clientConfig } from '../aws/client-config.ts'
import { errorName, explainFailure, wasRetried } from '../aws/failures.ts'
import { failedSwap } from '../aws/swap.ts'
import { DeniedError, listNamespaceTables } from '../listing.ts'
import { folderBelow } from '../new-table.ts'
import { assertNoView, definitionOf, locationsOf, metadataLocationIn, pointingAt } from '../pointers/hive-format.ts'
import { glueFields, propertyChangesIn } from '../pointers/mirrored-properties.ts'
import { PointerCatalog } from '../pointers/pointer-catalog.ts'
import type { Pointer, Pointers, Swap, Turn } from '../pointers/pointers.ts'
import { databaseAndTable, joinName } from '../table-name.ts'

export interface GlueCatalogOptions extends Connection {
  /** The account whose catalog it is. Default: the caller's. */
  catalogId?: string
  /** The writers' own lock. With one, Java sends no version, so only the lock keeps it from overwriting a commit. */
  lock?: Lock
  /** Holds the new tables of a database that has no location. */
  warehouse?: string
}

interface GluePointer extends Pointer {
  name: string
  database: string
  definition: Table
}

const IDLE_TIMEOUT_MS = 10_000

const isMissing = (error: unknown): boolean => errorName(error) === 'EntityNotFoundException'
const isTaken = (error: unknown): boolean => errorName(error) === 'AlreadyExistsException'

function tableTypeOf({ TableType, IsMaterializedView, ViewDefinition }: Table): string | undefined {
  if (IsMaterializedView) return 'MATERIALIZED_VIEW'
  return ViewDefinition ? 'VIRTUAL_VIEW' : TableType
}

function glueError(subject: string, action: string, cause: unknown): FirnError {
  const Failure = errorName(cause) === 'AccessDeniedException' ? DeniedError : FirnError
  return new Failure(`${subject}: ${explainFailure(cause, 'Glue', `glue:${action}`)}`, { cause })
}

/** A catalog that is interchangeable with Iceberg's `GlueCatalog`, and with Athena and Firehose. */
export class GlueCatalog extends PointerCatalog<GluePointer> {
  constructor(options: GlueCatalogOptions, ports: Omit<Ports, 'catalog'>) {
    super(new GluePointers(options), ports)
  }
}

class GluePointers implements Pointers<GluePointer> {
  readonly description = 'the Glue catalog'
  readonly checksConditions = true
  readonly #client: GlueClient
  /** A client without retries, since the caller must see how each attempt at a swap ended. */
  readonly #swapClient: GlueClient
  readonly #catalog: { CatalogId?: string }
  readonly #lock: Lock | undefined
  readonly #warehouse: string | undefined

  constructor(options: GlueCatalogOptions) {
    this.#client = new GlueClient(clientConfig(options, IDLE_TIMEOUT_MS))
    this.#swapClient = new GlueClient({ ...clientConfig(options, IDLE_TIMEOUT_MS), maxAttempts: 1 })
    this.#catalog = { CatalogId: options.catalogId }
    this.#lock = options.lock
    this.#warehouse = options.warehouse
  }

  list(options: ListingOptions): AsyncIterable<TableListing> {
    return listNamespaceTables(this.#databases(options), options, (database) => this.#tablesIn(database))
  }

  async *#databases({ wantsNamespace = () => true }: ListingOptions): AsyncIterable<string> {
    try {
      for await (const { DatabaseList = [] } of paginateGetDatabases({ client: this.#client }, { ...this.#catalog })) {
        // Links and federated databases show the tables of other catalogs.
        for (const { Name, TargetDatabase, FederatedDatabase } of DatabaseList) {
          if (Name && !TargetDatabase && !FederatedDatabase && wantsNamespace(Name)) yield Name
        }
      }
    } catch (cause) {
      throw glueError(this.description, 'GetDatabases', cause)
    }
  }

  async *#tablesIn(database: string): AsyncIterable<TableListing> {
    const input = { ...this.#catalog, DatabaseName: database }
    try {
      for await (const { TableList = [] } of paginateGetTables({ client: this.#client }, input)) {
        for (const { Name, Parameters, TargetTable } of TableList) {
          const metadataLocation = metadataLocationIn(Parameters)
          if (Name && metadataLocation && !TargetTable) yield { name: joinName([database, Name]), metadataLocation }
        }
      }
    } catch (cause) {
      if (!isMissing(cause)) throw glueError(`the Glue database ${database}`, 'GetTables', cause)
    }
  }

  async pointerOf(name: string): Promise<GluePointer> {
    const { database, table } = databaseAndTable(name, 'Glue')
    const { Table: definition } = await this.#client
      .send(new GetTableCommand({ ...this.#catalog, DatabaseName: database, Name: table }))
      .catch((cause) => {
        if (isMissing(cause)) return { Table: undefined }
        throw glueError(name, 'GetTable', cause)
      })
    if (!definition) {
      throw new TableNotFoundError(
        `${name}: no such table in the Glue catalog; check the name and the region (AWS_REGION)`,
      )
    }
    if (definition.TargetTable) {
      const { CatalogId, DatabaseName, Name } = definition.TargetTable
      throw new UnsupportedError(`${name} is a link; name its target, ${DatabaseName}.${Name} in glue:${CatalogId}`)
    }
    const locations = locationsOf(name, definition.Parameters)
    if (!definition.VersionId) throw new UnsupportedError(`${name}: Glue gave no VersionId, so no commit could be safe`)
    return { ...locations, version: definition.VersionId, name, database, definition }
  }

  async assertWritable({ name, definition }: GluePointer): Promise<void> {
    assertNoView(name, tableTypeOf(definition))
    await this.#lock?.assertUsable()
  }

  async takeTurn(name: string, proposal: Proposal): Promise<Turn<GluePointer>> {
    const { database, table } = databaseAndTable(name, 'Glue')
    const changes = propertyChangesIn(proposal)
    const changed = ({ definition }: GluePointer): Table => ({ ...definition, ...glueFields(definition, changes) })
    const lease = await this.#lock?.acquire([`${database}.${table}`])
    return {
      swap: (from, location) => this.#swap(name, { ...from, definition: changed(from) }, location, lease?.signal()),
      // A writer that took the lock now could read the pointer just before our request lands, and overwrite it.
      end: async (inDoubt) => (inDoubt ? lease?.abandon() : lease?.release()),
    }
  }

  async #swap(name: string, from: GluePointer, location: string, abortSignal?: AbortSignal): Promise<Swap> {
    if (abortSignal?.aborted)
      return { kind: 'stale', error: new FirnError(`${name}: ${messageOf(abortSignal.reason)}`) }
    try {
      assertNoView(name, tableTypeOf(from.definition))
    } catch (error) {
      return { kind: 'refused', error: error as UnsupportedError }
    }
    // An update replaces the whole definition. The SDK leaves out the fields that only Glue may set.
    const { ViewDefinition: _, ...definition } = from.definition
    const command = new UpdateTableCommand({
      ...this.#catalog,
      DatabaseName: from.database,
      TableInput: { ...definition, Parameters: { ...definition.Parameters, ...pointingAt(location, from.location) } },
      VersionId: from.version,
      // Archived versions count against a quota, at which every writer's commits fail.
      SkipArchive: true,
    })
    try {
      await this.#swapClient.send(command, { abortSignal })
      return { kind: 'swapped' }
    } catch (cause) {
      const error = glueError(name, 'UpdateTable', cause)
      if (errorName(cause) === 'ConcurrentModificationException' || isMissing(cause)) return { kind: 'stale', error }
      // Glue reports its own timeout as the caller's fault, with status 400.
      return errorName(cause) === 'OperationTimeoutException' ? { kind: 'unanswered', error } : failedSwap(cause, error)
    }
  }

  async defaultLocation(name: string): Promise<string | undefined> {
    const { database, table } = databaseAndTable(name, 'Glue')
    const { Database } = await this.#client
      .send(new GetDatabaseCommand({ ...this.#catalog, Name: database }))
      .catch((cause) => {
        if (isMissing(cause)) return { Database: undefined }
        throw glueError(`the Glue database ${database}`, 'GetDatabase', cause)
      })
    if (Database?.LocationUri) return folderBelow(Database.LocationUri, table)
    return this.#warehouse && folderBelow(this.#warehouse, `${database}.db`, table)
  }

  async add(name: string, version: TableVersion): Promise<boolean> {
    const { database, table } = databaseAndTable(name, 'Glue')
    const { location, columns, parameters } = definitionOf(version)
    const Columns = columns.map((column) => ({
      Name: column.name,
      Type: column.type,
      Comment: column.comment?.slice(0, 255),
    }))
    const input = {
      ...this.#catalog,
      DatabaseName: database,
      TableInput: {
        Name: table,
        TableType: 'EXTERNAL_TABLE',
        Parameters: parameters,
        StorageDescriptor: { Location: location, Columns },
      },
    }
    const create = () => this.#client.send(new CreateTableCommand(input))
    try {
      await create().catch(async (cause) => {
        if (!isMissing(cause)) throw cause
        await this.#addDatabase(database)
        await create()
      })
      return true
    } catch (cause) {
      if (cause instanceof FirnError) throw cause
      if (!isTaken(cause)) throw glueError(name, 'CreateTable', cause)
      return wasRetried(cause) && (await this.pointerOf(name)).location === version.metadataLocation
    }
  }

  async remove(name: string): Promise<void> {
    const { database, table } = databaseAndTable(name, 'Glue')
    try {
      await this.#client.send(new DeleteTableCommand({ ...this.#catalog, DatabaseName: database, Name: table }))
    } catch (cause) {
      if (!isMissing(cause)) throw glueError(name, 'DeleteTable', cause)
    }
  }

  async #addDatabase(database: string): Promise<void> {
    try {
      await this.#client.send(new CreateDatabaseCommand({ ...this.#catalog, DatabaseInput: { Name: database } }))
    } catch (cause) {
      if (!isTaken(cause)) throw glueError(`the Glue database ${database}`, 'CreateDatabase', cause)
    }
  }
}
