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
import { FileError, FirnError, messageOf, TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { absoluteLocation } from '../files/paths.ts'
import { readOutline } from '../metadata-file.ts'
import { catalogLocation, checkFolderIsFree } from '../new-table.ts'
import { joinName, splitName } from '../table-name.ts'
import { AccessRequests, type Ask } from './access-requests.ts'
import { hasIgnoredRefs, hasManifestList, mayBeBeneath, requestedIn } from './commit-checks.ts'
import { createRequest, stagedLocation } from './create-request.ts'
import { checkingColumns } from './hidden-columns.ts'
import { isCatalogError, isUnknownCall, TransportError } from './http.ts'
import { type Loaded, loadedIn } from './load-reply.ts'
import type { RestSettings, SecretSource } from './options.ts'
import { type Answer, RestClient } from './rest-client.ts'
import { listRestTables, namespacePath } from './rest-listing.ts'
import { isTrue, type LoadResult } from './storage-access.ts'
import { TableDelegation } from './table-delegation.ts'
import type { VendedStores } from './vended-stores.ts'

export interface RestCatalogOptions extends RestSettings {
  secret: SecretSource
  /** Receives the access that comes with each table that is loaded. */
  stores?: VendedStores
}

/** How a server says that it knows fewer kinds of access than firn has asked for. */
const NOT_UNDERSTOOD = [400, 406, 501]
/** Glue writes the metadata file with the caller's rights. */
const GLUE_COMMIT_RIGHTS = 'glue:UpdateTable, and s3:PutObject on the metadata folder'
const NESSIE_KEEPS_FILES =
  "Nessie shows one snapshot, and its other commits and branches may need any file, so firn deletes none, whatever gc.enabled says; use Nessie's GC tool"

/** Iceberg's REST protocol. The server checks the requirements, and writes and deletes the metadata files. */
export class RestCatalog implements Catalog {
  readonly #options: RestCatalogOptions
  readonly #client: RestClient
  readonly #ports: Omit<Ports, 'catalog'>
  readonly #requests: AccessRequests
  readonly #checkColumns: ReturnType<typeof checkingColumns>

  constructor(options: RestCatalogOptions, ports: Omit<Ports, 'catalog'>) {
    this.#options = options
    this.#client = new RestClient(options, options.secret, ports)
    this.#ports = ports
    this.#requests = new AccessRequests(options, () => this.#client.routes())
    this.#checkColumns = checkingColumns(ports.store)
  }

  listTables(options: ListingOptions = {}): AsyncIterable<TableListing> {
    return listRestTables(this.#client, options)
  }

  async currentLocation(table: string): Promise<string> {
    return (await this.#get(table, 'refs')).version.metadataLocation
  }

  /** It never trusts a known version: a server can answer otherwise under the same location. */
  async load(table: string, { headOnly }: LoadOptions = {}): Promise<TableVersion> {
    const { version, result } = await this.#getWithAccess(table, headOnly ? 'refs' : 'all', headOnly)
    if (!headOnly && (await this.#requests.mayHideColumns(result))) await this.#checkColumns(table, version)
    return { ...version, isSummary: true, ...((await this.#isNessie()) && { whyFilesStay: NESSIE_KEEPS_FILES }) }
  }

  async openFiles(table: string): Promise<void> {
    if (this.#options.stores) await this.#getWithAccess(table, 'refs')
  }

  async assertWritable(table: string): Promise<void> {
    await this.currentLocation(table)
  }

  async commit(table: string, baseLocation: string, { requestJson }: Proposal): Promise<CommitOutcome> {
    const path = await this.#pathOf(table)
    const requested = requestedIn(requestJson)
    // It would answer with success, and add an empty commit to its log.
    if (requested.otherRefs.length > 0 && (await this.#isNessie())) {
      throw new UnsupportedError(
        `${table}: Nessie keeps no Iceberg tags or branches; make a tag or branch in Nessie itself`,
      )
    }
    const { namespace, table: name } = splitName(table)
    // The protocol lets a client leave out the identifier, but some servers do not.
    const body = `{"identifier":${JSON.stringify({ namespace, name })},${requestJson.slice(1)}`
    let answer: Answer
    try {
      answer = await this.#client.call(path, { body })
    } catch (error) {
      if (error instanceof TransportError && error.mayHaveArrived) return this.#checkStatus(table, requestJson, error)
      throw error
    }
    const built = answer.status === 200 ? loadedIn(answer) : undefined
    if (built && hasIgnoredRefs(built.version, requested)) {
      const names = requested.otherRefs.join(', ')
      throw new UnsupportedError(
        `${table}: the catalog at ${this.#options.uri} took the commit, but did not keep ${names}`,
      )
    }
    if (built) return landedAs(built.version)
    if (answer.status === 409)
      return this.#checkLoss(table, requestJson, `another writer committed first (${answer.complaint()})`)
    const error = this.#failure(
      table,
      answer,
      'commit to',
      this.#options.sigv4 === 'glue' ? GLUE_COMMIT_RIGHTS : undefined,
    )
    const isRefusal = answer.status >= 300 && answer.status < 500 && answer.status !== 408
    if (!isRefusal) return this.#checkStatus(table, requestJson, error)
    // An update can stop making sense with no requirement broken, as when the snapshot for a tag has just expired.
    if (answer.status === 400 && (await this.currentLocation(table)) !== baseLocation) {
      return this.#checkLoss(table, requestJson, error.message)
    }
    throw error
  }

  async locationFor(table: string, location?: string): Promise<string | undefined> {
    splitName(table)
    if (location === undefined) return undefined
    const folder = catalogLocation(location)
    await checkFolderIsFree(this.#ports.store, table, folder).catch((error) => {
      // The only access to the folder may be that which comes with the table.
      if (!(error instanceof FileError)) throw error
    })
    return folder
  }

  async create(table: string, definition: NewTable): Promise<'created' | 'exists'> {
    const location = await this.locationFor(table, definition.location)
    const { namespace, table: name } = splitName(table)
    await this.#addNamespace(namespace)
    const path = `${await namespacePath(this.#client, namespace)}/tables`
    const ask = (isStaged: boolean) =>
      this.#client.call(path, { body: createRequest(name, location, definition, isStaged) })
    const chosen = location === undefined && definition.checkFolder ? stagedLocation(await ask(true)) : undefined
    if (chosen !== undefined) definition.checkFolder?.(chosen)
    const answer = await ask(false)
    if (answer.status === 200) return 'created'
    // The name may be a view's, or the conflict one of folders.
    if (answer.status === 409 && (await this.currentLocation(table).catch(() => false))) return 'exists'
    const error = this.#client.failure(answer, `create ${table}`)
    if (answer.status !== 400 || !/location/i.test(answer.complaint())) throw error
    const advice = location ? 'give another folder with --location, or none' : 'give its folder with --location'
    throw new FirnError(`${error.message}; ${advice}`)
  }

  async register(table: string, metadataLocation: string): Promise<void> {
    const { sigv4, uri } = this.#options
    const location = absoluteLocation(metadataLocation)
    await readOutline(this.#ports.store, location)
    const { namespace, table: name } = splitName(table)
    await this.#addNamespace(namespace)
    const body = JSON.stringify({ name, 'metadata-location': location })
    const answer = await this.#client.call(`${await namespacePath(this.#client, namespace)}/register`, { body })
    if (answer.status === 409) {
      throw new FirnError(`${table}: the catalog at ${uri} already has a table of this name`)
    }
    if (isUnknownCall(answer)) {
      const wayOut = sigv4 === 'glue' ? 'register it with --catalog glue' : 'create it with an engine'
      throw new UnsupportedError(
        `${table}: the catalog at ${uri} has no call to register a table (${answer.complaint()}); ${wayOut}`,
      )
    }
    if (answer.status !== 200) throw this.#client.failure(answer, `register ${table}`)
  }

  async unregister(table: string): Promise<void> {
    // Always spelled out, since some servers purge by default.
    const query = { purgeRequested: 'false' }
    const answer = await this.#client.call(await this.#pathOf(table), { method: 'DELETE', query })
    if ([200, 204].includes(answer.status) && !isUnknownCall(answer)) return
    const error = this.#failure(table, answer, 'unregister')
    if (error instanceof TableNotFoundError) return
    // S3 Tables drops a table only together with its files.
    const wantsPurge = answer.status === 400 && /purge/i.test(error.message)
    throw wantsPurge || isUnknownCall(answer) ? new UnsupportedError(error.message) : error
  }

  async #addNamespace(namespace: string[]): Promise<void> {
    if (namespace.length === 0) return
    const lookUp = async () => (await this.#client.call(await namespacePath(this.#client, namespace))).status
    if ((await lookUp()) !== 404) return
    await this.#addNamespace(namespace.slice(0, -1))
    const answer = await this.#client.call('namespaces', { body: JSON.stringify({ namespace, properties: {} }) })
    // The loser of a close race may get the error of the server's own database.
    if (answer.status === 200 || answer.status === 409 || (await lookUp()) === 200) return
    throw this.#client.failure(answer, `create the namespace ${joinName(namespace)}`)
  }

  #checkStatus(table: string, requestJson: string, doubt: Error): Promise<CommitOutcome> {
    return this.#landedOr(table, requestJson, {
      kind: 'unknown',
      reason: `${doubt.message}; the commit may have landed, or may yet`,
    })
  }

  /** Confirms a conflict. A proxy that sends a request twice turns our own commit into one. */
  #checkLoss(table: string, requestJson: string, reason: string): Promise<CommitOutcome> {
    return this.#landedOr(table, requestJson, { kind: 'lost', reason })
  }

  /** Checks whether the request's snapshot is in the table. The commit loop recognizes other kinds of change. */
  async #landedOr(
    table: string,
    requestJson: string,
    otherwise: CommitOutcome & { reason: string },
  ): Promise<CommitOutcome> {
    const { snapshot } = requestedIn(requestJson)
    if (snapshot === undefined) return otherwise
    try {
      const current = await this.load(table)
      if (hasManifestList(current, snapshot['manifest-list'])) return landedAs(current)
      if (!(await this.#isNessie()) || !mayBeBeneath(current, snapshot)) return otherwise
      return { kind: 'unknown', reason: `${otherwise.reason}; Nessie shows only the latest of the commits since` }
    } catch (error) {
      return { kind: 'unknown', reason: `${otherwise.reason}; its status could not be checked (${messageOf(error)})` }
    }
  }

  async #isNessie(): Promise<boolean> {
    return isTrue((await this.#client.routes()).properties['nessie.is-nessie-catalog'])
  }

  async #pathOf(name: string): Promise<string> {
    const { namespace, table } = splitName(name)
    return `${await namespacePath(this.#client, namespace)}/tables/${encodeURIComponent(table)}`
  }

  async #get(table: string, snapshots: Snapshots, asks?: Ask[]): Promise<Loaded> {
    const [headers, ...others] = asks ?? (await this.#requests.toTry({ wantsAccess: false }))
    const answer = await this.#client.call(await this.#pathOf(table), { query: { snapshots }, headers })
    // Iceberg Java's server cannot pick the snapshots of refs where main is not listed as one, as in Paimon's metadata.
    if (answer.status === 400 && snapshots === 'refs') return this.#get(table, 'all', asks)
    if (NOT_UNDERSTOOD.includes(answer.status) && others.length > 0) {
      const loaded = await this.#get(table, snapshots, others)
      this.#requests.giveUp(headers)
      return loaded
    }
    if (answer.status !== 200) throw this.#failure(table, answer, 'read')
    const loaded = loadedIn(answer)
    if (loaded) return loaded
    throw new UnsupportedError(`${table}: the catalog at ${this.#options.uri} gave no metadata, or no location for it`)
  }

  async #getWithAccess(table: string, snapshots: Snapshots, glanced?: boolean): Promise<Loaded> {
    const { stores } = this.#options
    const loaded = await this.#get(table, snapshots, await this.#requests.toTry({ wantsAccess: Boolean(stores) }))
    stores?.learn(table, await this.#delegationOf(table, loaded.result), { glanced })
    return loaded
  }

  async #delegationOf(table: string, result: LoadResult): Promise<TableDelegation> {
    const reload = async () => {
      const loaded = await this.#get(table, 'refs', await this.#requests.toTry({ wantsAccess: true }))
      return this.#delegationOf(table, loaded.result)
    }
    return new TableDelegation(
      this.#client,
      await this.#client.routes(),
      { path: await this.#pathOf(table), result },
      reload,
    )
  }

  #failure(table: string, answer: Answer, doing: string, rights?: string): FirnError {
    // A proxy's 404, which has no Iceberg error in it, must not pass for a dropped table.
    if (answer.status !== 404 || !isCatalogError(answer)) {
      return this.#client.failure(answer, `${doing} ${table}`, rights)
    }
    const { uri } = this.#options
    return new TableNotFoundError(`${table}: no such table in the catalog at ${uri}; check the name and the warehouse`)
  }
}

type Snapshots = 'all' | 'refs'

function landedAs({ metadataLocation, metadataJson }: TableVersion): CommitOutcome {
  return { kind: 'landed', metadataLocation, builtJson: metadataJson }
}
