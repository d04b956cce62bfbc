import { pMapIterable } from 'p-map'
import type {
  Catalog,
  CommitOutcome,
  ListingOptions,
  LoadOptions,
  NewTable,
  Proposal,
  TableListing,
  TableVersion,
} from '../../base/catalog.ts'
import { ClosedPathError, FirnError, TableNotFoundError, UnsupportedError, UsageError } from '../../base/errors.ts'
import { hdfsLocationOf, localPathOf, nameOf } from '../../base/location.ts'
import type { Lease, Lock } from '../../base/lock.ts'
import { readMetadata, readStart } from '../../base/metadata-text.ts'
import { unlessMissing } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import { Deadline } from '../deadline.ts'
import { absoluteLocation, realLocation } from '../files/paths.ts'
import {
  type CurrentFile,
  encodeMetadata,
  loadCurrent,
  type MetadataHead,
  metadataHeadOf,
  outlineOf,
} from '../metadata-file.ts'
import { checkFolderIsFree } from '../new-table.ts'
import { lockIds } from './lock-ids.ts'
import { MetadataFolder, versionOf } from './metadata-folder.ts'
import { commitToSlot, putIfAbsent } from './slot-commit.ts'

export interface HadoopCatalogOptions {
  warehouse?: string
  /** Further folders whose tables are listed. */
  otherWarehouses?: string[]
  /** Hears of each folder that a listing passes over. */
  onClosed?(folder: string, reason: string): void
  /** The lock that the table's other writers take. */
  lock?: Lock
  /** The user's assertion that nothing else writes to the table. */
  soleWriter?: boolean
}

interface Finding {
  table?: TableListing
  below?: string[]
}

/** With no lock, the longest that may pass between finding the base current and the put. */
const UNLOCKED_WINDOW_MS = 60_000
/** A table takes three round trips to list. One by one, 10,000 would outlast a Lambda. */
const FOLDERS_AT_ONCE = 16

/** Path-based tables, as Iceberg's `HadoopCatalog` and `HadoopTables` keep them. A table's name is its location. */
export class HadoopCatalog implements Catalog {
  readonly #options: HadoopCatalogOptions
  readonly #ports: Pick<Ports, 'store' | 'clock'>

  constructor(options: HadoopCatalogOptions, ports: Pick<Ports, 'store' | 'clock'>) {
    this.#options = options
    this.#ports = ports
  }

  async *listTables({ skipClosed = false }: ListingOptions = {}): AsyncIterable<TableListing> {
    const { warehouse, otherWarehouses = [] } = this.#options
    if (!warehouse) throw new UsageError('path-based tables can be listed only in a warehouse; name its folder')
    yield* this.#tablesIn(
      [warehouse, ...otherWarehouses].map((each) => absoluteLocation(each)),
      skipClosed,
      true,
    )
  }

  async currentLocation(table: string): Promise<string> {
    return (await this.#currentFile(table)).location
  }

  async #currentFile(table: string): Promise<CurrentFile> {
    const folder = this.#folderOf(table)
    const current = await folder.current()
    if (current) return current
    const location = await folder.newestOfCatalog()
    if (location !== undefined) return { location }
    // Hadoop's own tools would look for such a path on the cluster.
    const onHdfs = process.env.HADOOP_CONF_DIR && table.startsWith('/') ? `. On HDFS it is hdfs://${table}` : ''
    throw new TableNotFoundError(
      `${table}: no Iceberg table is here; name the folder that holds the table's metadata folder, or name its catalog${onHdfs}`,
    )
  }

  load(table: string, options?: LoadOptions): Promise<TableVersion> {
    return loadCurrent(this.#ports.store, () => this.#currentFile(table), options)
  }

  async assertWritable(table: string): Promise<void> {
    // Begun now, as it takes several round trips. Reported last, as a gap means little if the rest is wrong.
    const gapless = this.#assertNoGap(table)
    gapless.catch(() => {})
    const current = await this.load(table, { headOnly: true })
    await this.#assertPathBased(table, current.metadataLocation)
    this.#assertSafeToChange(table, metadataHeadOf(current))
    await gapless
    await this.#options.lock?.assertUsable()
  }

  async commit(table: string, baseLocation: string, proposal: Proposal): Promise<CommitOutcome> {
    const { store } = this.#ports
    const folder = this.#folderOf(table)
    // Begun now, since each round trip before the put is time for a writer to get in first.
    const baseHead = unlessMissing(readStart(store, baseLocation).then(metadataHeadOf))
    baseHead.catch(() => {})
    const slot = folder.slot((await this.#assertPathBased(table, baseLocation)) + 1, proposal.gzip)
    const proposed = { metadataLocation: slot.location, metadataJson: proposal.metadataJson }
    const next = metadataHeadOf(proposed)
    const base = await baseHead
    if (!base) return { kind: 'lost', reason: `the table is now at ${await this.currentLocation(table)}` }
    if (base.tableUuid !== undefined && base.tableUuid !== next.tableUuid) {
      return { kind: 'lost', reason: `${table} was dropped and created again` }
    }
    this.#assertSafeToChange(table, base)
    this.#assertSafeToChange(table, next)

    const bytes = encodeMetadata(proposal)
    const soleWriter = this.#options.soleWriter === true
    const ids = lockIds([absoluteLocation(table), base.location], nameOf(slot.location))
    const lease = (await this.#options.lock?.acquire(ids)) ?? this.#unlockedLease()
    let outcome: CommitOutcome | undefined
    try {
      outcome = await commitToSlot({ store, folder, baseLocation, proposed, slot, bytes, soleWriter }, lease)
    } finally {
      if (outcome?.kind === 'unknown') lease.abandon()
      else await lease.release()
    }
    // Readers find a version without the hint, so a failure here takes nothing from the commit.
    if (outcome.kind === 'landed') await folder.raiseHint(slot.version).catch(() => {})
    return outcome
  }

  async locationFor(table: string, location?: string): Promise<string> {
    const folder = absoluteLocation(table)
    if (location !== undefined && realLocation(location) !== realLocation(table))
      throw new UsageError(`--location has no use without --catalog, as the table's name, ${table}, is its folder`)
    this.#assertSafeToChange(table, { location: folder, metadataPath: undefined })
    await checkFolderIsFree(this.#ports.store, folder, folder)
    await this.#options.lock?.assertUsable()
    return folder
  }

  /** The table is its version 1, so no kill can leave half of one. */
  async create(table: string, definition: NewTable): Promise<'created' | 'exists'> {
    const { store } = this.#ports
    const location = await this.locationFor(table, definition.location)
    const folder = this.#folderOf(table)
    const slot = folder.slot(1, false)
    const first = { metadataLocation: slot.location, metadataJson: definition.metadataAt(location) }
    this.#assertSafeToChange(table, metadataHeadOf(first))
    const put = {
      store,
      slot,
      bytes: encodeMetadata({ ...first, gzip: false }),
      soleWriter: !!this.#options.soleWriter,
    }
    const lease =
      (await this.#options.lock?.acquire(lockIds([location], nameOf(slot.location)))) ?? this.#unlockedLease()
    try {
      if (!(await folder.current())) await putIfAbsent(put, lease.signal())
    } catch (error) {
      // The put may yet arrive, so a writer must not take the lock before it runs out.
      lease.abandon()
      throw error
    }
    await lease.release()
    // A put that is retried can meet its own file, so the UUID decides.
    const current = metadataHeadOf(await this.load(table, { headOnly: true }))
    if (current.tableUuid !== metadataHeadOf(first).tableUuid) return 'exists'
    await folder.raiseHint(slot.version).catch(() => {})
    return 'created'
  }

  /** Copies the metadata file to version 1 of the folder that it gives as its location. */
  async register(table: string, metadataLocation: string): Promise<void> {
    const { store } = this.#ports
    const folder = this.#folderOf(table)
    const source = await readMetadata(store, metadataLocation)
    const first = folder.slot(1, false)
    const taken = new FirnError(`${table}: there is already a table here; a path-based table needs no registering`)
    if (await folder.current()) throw taken
    await this.#assertPathBased(table, first.location)
    this.#assertSafeToChange(table, outlineOf(source))
    if ((await store.writeIfAbsent(first.location, encodeMetadata({ ...source, gzip: false }))) === 'exists')
      throw taken
    await folder.raiseHint(first.version)
  }

  /** A path-based table is only its files, so there is no entry to remove. */
  async unregister(): Promise<void> {}

  #folderOf(table: string): MetadataFolder {
    return new MetadataFolder(this.#ports.store, absoluteLocation(table))
  }

  async *#tablesIn(folders: string[], skipClosed: boolean, areWarehouses = false): AsyncIterable<TableListing> {
    const probe = (folder: string) =>
      this.#probe(folder).catch((error): Finding => {
        if (!skipClosed || areWarehouses || !(error instanceof ClosedPathError)) throw error
        this.#options.onClosed?.(folder, error.message)
        return {}
      })
    for await (const { table, below = [] } of pMapIterable(folders, probe, { concurrency: FOLDERS_AT_ONCE })) {
      if (table) yield table
      else yield* this.#tablesIn(below, skipClosed)
    }
  }

  /** Returns the table in a folder, or else the folders below it that may hold tables. */
  async #probe(location: string): Promise<Finding> {
    const children: string[] = []
    for await (const child of this.#ports.store.listFolders(location)) children.push(child)
    if (children.some((child) => nameOf(child) === 'metadata')) {
      const folder = this.#folderOf(location)
      const current = await folder.current()
      if (current) return { table: { name: location, metadataLocation: current.location } }
      // The rest of a table's folder is data, whoever keeps the table.
      if (await folder.traceOfCatalog()) return {}
    }
    return { below: children.filter((child) => !nameOf(child).startsWith('.')) }
  }

  /** Throws if the table belongs to another catalog. Returns the metadata file's version. */
  async #assertPathBased(table: string, metadataLocation: string): Promise<number> {
    const version = versionOf(metadataLocation)
    const trace = version === undefined ? metadataLocation : await this.#folderOf(table).traceOfCatalog()
    if (version !== undefined && trace === undefined) return version
    throw new UnsupportedError(
      `${table}: its metadata belongs to a catalog (${nameOf(trace ?? metadataLocation)}), which would not see a change made in the folder; name the table as db.table with --catalog`,
    )
  }

  #assertSafeToChange(
    table: string,
    { location, metadataPath }: Pick<MetadataHead, 'location' | 'metadataPath'>,
  ): void {
    if (realLocation(location) !== realLocation(table)) {
      const isRelative = localPathOf(location)?.startsWith('/') === false
      const wayOut = isRelative ? 'run firn from the folder where the writer runs' : 'run firn on that location'
      throw new UnsupportedError(
        `${table}: this looks like a copy, because its metadata gives the table's location as ${location} and names the files there; ${wayOut}`,
      )
    }
    if (metadataPath !== undefined) {
      throw new UnsupportedError(
        `${table}: write.metadata.path is set, which Iceberg does not allow for a path-based table; unset it, or name the table's catalog with --catalog`,
      )
    }
    const hasAtomicRename = localPathOf(table) !== undefined || hdfsLocationOf(table) !== undefined
    if (!hasAtomicRename && !this.#options.lock && !this.#options.soleWriter) {
      throw new UnsupportedError(
        `${table}: on an object store another writer can overwrite a commit to a path-based table; pass --lock-table NAME with the writers' DynamoDB lock table, or --sole-writer if nothing else writes to it`,
      )
    }
  }

  async #assertNoGap(table: string): Promise<void> {
    const folder = this.#folderOf(table)
    const newest = (await folder.versions()).at(-1)
    const current = await folder.current()
    if (!newest || !current || current.version >= newest.version) return
    // A busy writer's clean-up can look like a gap for a moment.
    if ((await folder.current())?.version !== current.version) return
    throw new UnsupportedError(
      `${table}: readers stop at ${nameOf(current.location)}, but ${nameOf(newest.location)} exists beyond a gap; correct version-hint.text or remove the stray versions`,
    )
  }

  #unlockedLease(): Lease {
    const deadline = new Deadline(this.#ports.clock, 'the commit stalled for too long to be safe')
    deadline.set(this.#ports.clock.now() + UNLOCKED_WINDOW_MS)
    return { signal: () => deadline.signal(), release: async () => deadline.cancel(), abandon: () => deadline.expire() }
  }
}
