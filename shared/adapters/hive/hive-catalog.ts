import type { ListingOptions, Proposal, TableListing, TableVersion } from '../../base/catalog.ts'
import { FirnError, messageOf, TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { DeniedError, listNamespaceTables } from '../listing.ts'
import { metadataHeadOf } from '../metadata-file.ts'
import { folderBelow } from '../new-table.ts'
import { assertNoView, locationsOf, metadataLocationIn, pointingAt } from '../pointers/hive-format.ts'
import { propertyChangesIn } from '../pointers/mirrored-properties.ts'
import { PointerCatalog } from '../pointers/pointer-catalog.ts'
import type { Pointer, Pointers, Swap, Turn } from '../pointers/pointers.ts'
import { databaseAndTable, joinName } from '../table-name.ts'
import { committedTable, newTable, parametersOf, snapshotFacts, tableNameOf, tableTypeOf } from './hive-table.ts'
import { failureOf, isDenial, Metastore } from './metastore.ts'
import { TableLock } from './table-lock.ts'
import { bool, fieldsOf, ints, itemsOf, type Struct, struct, text, textMap, textOf, texts, type Value } from './wire.ts'

export interface HiveCatalogOptions {
  /** `thrift://host:port`, or several with commas between them. */
  uri: string
  /** The user name that firn gives. Default: `HADOOP_USER_NAME`, or else `firn`. */
  user?: string
  /** The writers' `iceberg.engine.hive.lock-enabled`. A table's own property overrides it. Default: true. */
  lock?: boolean
}

interface HivePointer extends Pointer {
  name: string
  definition: Struct
}

const LOCK_ENABLED = 'engine.hive.lock-enabled'
const TABLES_PER_CALL = 100
/** Hive 3 fails a whole batch over one insert-only table, unless the client says that it knows them. */
const CAPABILITIES = struct({ 1: ints([2]) })
/** The numbers of these exceptions in the `throws` lists of the methods that firn meets them in. */
const THROWS = {
  alreadyExists: 1,
  invalidOperation: 1,
  nothingToDrop: 1,
  noSuchDatabase: 1,
  noSuchTable: 2,
  unknownDatabase: 3,
}
const CONDITION_FAILED = 'The table has been modified'
/** Hive 4.0.1 checks a condition in SQL, which its database rejects where parameters are CLOBs, as in Derby. */
const CONDITION_UNUSABLE = /Error executing SQL query "update "?TABLE_PARAMS.*CLOB/i
/** It has no way to check one but SQL, and says so before it changes anything. */
const NO_DIRECT_SQL = /make sure direct SQL is enabled/i

/** A catalog that is interchangeable with Iceberg's `HiveCatalog`. */
export class HiveCatalog extends PointerCatalog<HivePointer> {
  constructor(options: HiveCatalogOptions, ports: Omit<Ports, 'catalog'>) {
    super(new HivePointers(options, ports), ports)
  }
}

class HivePointers implements Pointers<HivePointer> {
  readonly description: string
  /** A server checks conditions only since HIVE-26882, and nothing tells whether it has that. */
  readonly checksConditions = false
  readonly #metastore: Metastore
  readonly #locksByDefault: boolean
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  #isBeforeRequests = false
  #failsOnConditions = false

  constructor({ uri, user, lock = true }: HiveCatalogOptions, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#metastore = new Metastore(uri, user ?? (process.env.HADOOP_USER_NAME || 'firn'), ports)
    this.description = this.#metastore.description
    this.#locksByDefault = lock
    this.#ports = ports
  }

  async #databases(): Promise<string[]> {
    return itemsOf(await this.#metastore.call('get_all_databases', {})).map(textOf)
  }

  async *list(options: ListingOptions): AsyncIterable<TableListing> {
    const wanted = (await this.#databases()).filter((database) => options.wantsNamespace?.(database) ?? true)
    yield* listNamespaceTables(wanted, options, (database) => this.#tablesIn(database))
  }

  async *#tablesIn(database: string): AsyncIterable<TableListing> {
    try {
      const names = itemsOf(await this.#metastore.call('get_all_tables', { 1: text(database) })).map(textOf)
      for (let start = 0; start < names.length; start += TABLES_PER_CALL) {
        const args = { 1: text(database), 2: texts(names.slice(start, start + TABLES_PER_CALL)) }
        for (const table of itemsOf(await this.#get('get_table_objects_by_name', args)).map(fieldsOf)) {
          const metadataLocation = metadataLocationIn(parametersOf(table))
          if (metadataLocation) yield { name: joinName([database, tableNameOf(table)]), metadataLocation }
        }
      }
    } catch (error) {
      if (isDenial(error)) throw new DeniedError(messageOf(error))
      if (failureOf(error) !== THROWS.unknownDatabase) throw error
    }
  }

  /** Calls a getter in the `_req` form of Hive 2.3 and later, or else in the older form, which Hive 4.0.1 dropped. */
  async #get(method: string, args: Struct): Promise<Value | undefined> {
    if (!this.#isBeforeRequests) {
      try {
        return fieldsOf(await this.#metastore.call(`${method}_req`, { 1: struct({ ...args, 3: CAPABILITIES }) }))[1]
      } catch (error) {
        if (failureOf(error) !== 'unknown method') throw error
        this.#isBeforeRequests = true
      }
    }
    return this.#metastore.call(method, args)
  }

  async pointerOf(name: string): Promise<HivePointer> {
    const { database, table } = databaseAndTable(name, 'Hive')
    const found = await this.#get('get_table', { 1: text(database), 2: text(table) }).catch((error) => {
      if (failureOf(error) !== THROWS.noSuchTable) throw error
      throw new TableNotFoundError(`${name}: no such table in ${this.description}; check the name`)
    })
    const definition = fieldsOf(found)
    const locations = locationsOf(name, parametersOf(definition))
    return { ...locations, version: locations.location, name, definition }
  }

  async assertWritable({ name, definition }: HivePointer): Promise<void> {
    assertNoView(name, tableTypeOf(definition))
    if ('metadata_hash' in parametersOf(definition)) {
      throw new UnsupportedError(`${name} is encrypted, and Java would refuse metadata that firn wrote for it`)
    }
  }

  async takeTurn(name: string, proposal: Proposal): Promise<Turn<HivePointer>> {
    const { metadataJson } = proposal
    const changes = propertyChangesIn(proposal)
    const setting = metadataHeadOf({ metadataLocation: name, metadataJson }).properties[LOCK_ENABLED]
    // The writers still take the lock while the commit that turns it off is on its way.
    const followsDefault = setting === undefined || changes.has(LOCK_ENABLED)
    const isLocked = setting?.toLowerCase() === 'true' || (followsDefault && this.#locksByDefault)
    const lock = isLocked ? new TableLock(this.#metastore, databaseAndTable(name, 'Hive'), this.#ports) : undefined
    const facts = snapshotFacts(metadataJson)
    await lock?.acquire()
    return {
      swap: async (from, location) => {
        let table: Struct
        try {
          await this.assertWritable(from)
          table = committedTable(from.definition, pointingAt(location, from.location), facts, changes)
          if (lock && !(await lock.isHeld()))
            throw new FirnError(`${name}: its lock ran out before the commit; try again`)
        } catch (cause) {
          return {
            kind: 'refused',
            error: cause instanceof FirnError ? cause : new FirnError(messageOf(cause), { cause }),
          }
        }
        return this.#alter(from, table, isLocked)
      },
      // Released even in doubt: a lock that is left behind would fail the table's writers for minutes.
      end: async () => lock?.release(),
    }
  }

  /** Swaps the pointer. The condition is sent under the lock too, to stop a request that outlives the lock. */
  async #alter(from: HivePointer, definition: Struct, isLocked: boolean): Promise<Swap> {
    const { database, table } = databaseAndTable(from.name, 'Hive')
    const condition = { expected_parameter_key: 'metadata_location', expected_parameter_value: from.location }
    // Or the metastore would list the table's whole folder.
    const context = { DO_NOT_UPDATE_STATS: 'true', ...(isLocked && this.#failsOnConditions ? {} : condition) }
    const args = { 1: text(database), 2: text(table), 3: struct(definition), 4: struct({ 1: textMap(context) }) }
    try {
      await this.#metastore.callOnce('alter_table_with_environment_context', args)
      return { kind: 'swapped' }
    } catch (cause) {
      const error = new FirnError(`${from.name}: ${messageOf(cause)}`, { cause })
      const failure = failureOf(cause)
      if (failure === 'unsent') return { kind: 'busy', error }
      if (error.message.includes(CONDITION_FAILED)) return { kind: 'stale', error }
      const lacksSql = NO_DIRECT_SQL.test(error.message)
      if (lacksSql || CONDITION_UNUSABLE.test(error.message)) {
        this.#failsOnConditions = true
        // Under the lock the next attempt goes without one, as Java's always does.
        const remedy = `${lacksSql ? 'turn on metastore.try.direct.sql there, or ' : ''}every writer must take its lock`
        const advice = `${from.name}: ${this.description} cannot check a commit's condition, so nothing was committed; ${remedy}`
        return isLocked ? { kind: 'busy', error } : { kind: 'refused', error: new FirnError(advice, { cause }) }
      }
      // Any other exception may come from a listener that ran after the change was stored.
      const isRefusal = failure === THROWS.invalidOperation || failure === 'unknown method' || isDenial(cause)
      return { kind: isRefusal ? 'refused' : 'unanswered', error }
    }
  }

  async defaultLocation(name: string): Promise<string | undefined> {
    const { database, table } = databaseAndTable(name, 'Hive')
    const found = await this.#metastore.call('get_database', { 1: text(database) }).catch((error) => {
      if (failureOf(error) !== THROWS.noSuchDatabase) throw error
      return undefined
    })
    const locationUri = textOf(fieldsOf(found)[3])
    return locationUri ? folderBelow(locationUri, table) : undefined
  }

  /** Returns false if the name is taken. */
  #create(method: string, fields: Struct): Promise<boolean> {
    return this.#metastore.callOnce(method, { 1: struct(fields) }).then(
      () => true,
      (error) => (failureOf(error) === THROWS.alreadyExists ? false : Promise.reject(error)),
    )
  }

  /** The metastore places a new database in its warehouse. */
  async addNamespace(name: string): Promise<void> {
    const { database } = databaseAndTable(name, 'Hive')
    const exists = async () => (await this.#databases()).includes(database)
    if (await exists()) return
    await this.#create('create_database', { 1: text(database) }).catch(async (error) => {
      // The loser of a close race gets the error of the metastore's own database.
      if (!(await exists())) throw error
    })
  }

  async add(name: string, version: TableVersion): Promise<boolean> {
    await this.addNamespace(name)
    return this.#create('create_table', newTable(databaseAndTable(name, 'Hive'), version, this.#metastore.user))
  }

  async remove(name: string): Promise<void> {
    const { database, table } = databaseAndTable(name, 'Hive')
    const deleteData = bool(false)
    await this.#metastore.call('drop_table', { 1: text(database), 2: text(table), 3: deleteData }).catch((error) => {
      if (failureOf(error) !== THROWS.nothingToDrop) throw error
    })
  }
}
