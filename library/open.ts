// Turns connection options into ports. The command and the library share it, so both take the same names.

import { inAnyCase } from '../shared/adapters/any-case-catalog.ts'
import { type HdfsOptions, namenodesProblem } from '../shared/adapters/hdfs/options.ts'
import { type CatalogConfig, openPorts } from '../shared/adapters/open.ts'
import { urlProblem } from '../shared/adapters/rest/options.ts'
import { type EncryptionByFolder, encryptionProblem } from '../shared/adapters/s3/encryption.ts'
import { isSqlUri, unquoted } from '../shared/adapters/sql/address.ts'
import type { Catalog } from '../shared/base/catalog.ts'
import { systemClock } from '../shared/base/clock.ts'
import { UsageError } from '../shared/base/errors.ts'
import type { Ports } from '../shared/base/ports.ts'
import { systemRandom } from '../shared/base/random.ts'
import type { DeleteScope } from '../shared/maintenance/cleanup/delete-scope.ts'
import { readTableLocations, type TableLocations } from '../shared/maintenance/cleanup/table-locations.ts'
import { refusingPaimon } from '../shared/maintenance/paimon/refusal.ts'
import { advisingOnCatalog, type Retype } from './catalog-advice.ts'
import type { ConnectOptions } from './connect-options.ts'

export const CATALOGS =
  'dynamodb[:TABLE], glue[:ACCOUNT], https://… (REST), thrift://… (Hive), sqlite:FILE, postgres://… or mysql://…'

/** Throws for a flag that the catalog has no use for. Ignoring one could leave someone believing in a lock. */
function refuseStrayFlags(flags: ConnectOptions, { type }: CatalogConfig): void {
  const rules: [string, unknown, CatalogConfig['type'][]][] = [
    ['--lock-table', flags.lockTable, ['hadoop', 'dynamodb', 'glue']],
    ['--warehouse', flags.warehouse, ['rest', 'dynamodb', 'glue', 'sql']],
    ['--catalog-secret', flags.catalogSecret, ['rest', 'sql']],
    ['--catalog-name', flags.catalogName, ['sql']],
    ['--oauth2-server-uri', flags.oauth2ServerUri, ['rest']],
    ['--oauth2-scope', flags.oauth2Scope, ['rest']],
    ['--sigv4', flags.sigv4, ['rest']],
    ['--catalog-header', flags.catalogHeader, ['rest']],
    ['--no-vended-credentials', flags.vendedCredentials === false, ['rest']],
    ['--trusted-signer', flags.trustedSigner, ['rest']],
    ['--hive-user', flags.hiveUser, ['hive']],
    ['--no-hive-lock', flags.hiveLock === false, ['hive']],
  ]
  const stray = rules.find(([, isGiven, types]) => isGiven && !types.includes(type))
  const where = type === 'hadoop' ? 'without --catalog' : `with a ${type} catalog`
  if (stray) throw new UsageError(`${stray[0]} has no use ${where}; remove it, or change --catalog`)
}

function parseHeader(text: string): [string, string] {
  const match = /^([\w-]+)\s*[=:]\s*(.+)$/.exec(text)
  if (!match) throw new UsageError('--catalog-header takes name=value')
  return [match[1].toLowerCase(), match[2]]
}

function restConfig(uri: string, flags: ConnectOptions): CatalogConfig {
  const { warehouse, oauth2ServerUri, oauth2Scope, sigv4, vendedCredentials, trustedSigner, region } = flags
  const urls = { '--catalog': uri, '--oauth2-server-uri': oauth2ServerUri, '--trusted-signer': trustedSigner }
  for (const [flag, url] of Object.entries(urls)) {
    const problem = url === undefined ? undefined : urlProblem(url)
    if (problem) throw new UsageError(`${flag} ${problem}`)
  }
  const headers = Object.fromEntries((flags.catalogHeader ?? []).map(parseHeader))
  const settings = { uri, warehouse, oauth2ServerUri, oauth2Scope, sigv4, headers, vendedCredentials, region }
  return { type: 'rest', secretId: flags.catalogSecret, trustedSigner, ...settings }
}

function sqlConfig(uri: string, { catalogName, catalogSecret, region, warehouse }: ConnectOptions): CatalogConfig {
  if (catalogName?.trim() === '') throw new UsageError("--catalog-name is empty, but it takes the catalog's name")
  return { type: 'sql', uri, catalogName: catalogName?.trim(), secretId: catalogSecret, region, warehouse }
}

/** Returns a word, a path, a host or an ARN as it is, and of anything that could hold a password only the scheme. */
function harmlessPartOf(catalog: string): string {
  if (/^([\w./~-]*|(glue|dynamodb|arn):[^@=]*|[\w.-]+:\d{1,5}(\/[\w./-]*)?)$/i.test(catalog)) return catalog
  return `${/^(jdbc:\w+:|[\w+]+:(?=\/))\/*/i.exec(catalog)?.[0] ?? ''}…`
}

export function catalogConfig(flags: ConnectOptions): CatalogConfig {
  const { lockTable, soleWriter, region, warehouse } = flags
  if (flags.catalog === undefined) return { type: 'hadoop', lockTable, soleWriter, region }
  const catalog = unquoted(flags.catalog)
  const dynamodb = /^dynamodb(?::([\w.-]+))?$/i.exec(catalog)
  if (dynamodb) return { type: 'dynamodb', table: dynamodb[1] ?? 'iceberg', lockTable, region, warehouse }
  const glue = /^glue(?::(\d{12}))?$/i.exec(catalog)
  if (glue) return { type: 'glue', catalogId: glue[1], lockTable, region, warehouse }
  if (/^https?:\/\//i.test(catalog)) return restConfig(catalog, flags)
  if (/^thrift:\/\//i.test(catalog)) return { type: 'hive', uri: catalog, user: flags.hiveUser, lock: flags.hiveLock }
  if (isSqlUri(catalog)) return sqlConfig(catalog, flags)
  const shown = harmlessPartOf(catalog)
  const advice = /\.(db3?|sqlite3?)$/i.test(catalog) ? `; write sqlite:${shown === catalog ? catalog : 'FILE'}` : ''
  throw new UsageError(`--catalog is "${shown}", but it takes ${CATALOGS}${advice}`)
}

export function encryptionOf({ sseType: type, sseKey: key }: ConnectOptions): EncryptionByFolder | undefined {
  const problem = encryptionProblem({ type, key }, { type: '--sse-type', key: '--sse-key' })
  if (problem) throw new UsageError(problem)
  return type === undefined ? undefined : { '': { type, key } }
}

function hdfsOf({ namenode }: ConnectOptions): HdfsOptions | undefined {
  if (namenode === undefined) return undefined
  const namenodes = [namenode].flat()
  const problem = namenodesProblem(namenodes)
  if (problem) throw new UsageError(`--namenode ${problem}`)
  return { namenodes }
}

export async function openConnection(flags: ConnectOptions & { retype?: Retype }): Promise<Ports> {
  const { endpoint, region, pathStyle } = flags
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new UsageError(`--endpoint is "${endpoint}", but it takes a URL, such as http://localhost:9000`)
  }
  const config = catalogConfig(flags)
  refuseStrayFlags(flags, config)
  const storage = { endpoint, region, pathStyle, encryption: encryptionOf(flags), hdfs: hdfsOf(flags) }
  const ports = await openPorts(config, storage, { clock: systemClock, random: systemRandom })
  if (config.type === 'hadoop') {
    return { ...ports, catalog: refusingPaimon(advisingOnCatalog(ports.catalog, flags.retype), ports.store) }
  }
  // Glue and Hive know only lower case, and a path is not a name.
  return config.type === 'glue' || config.type === 'hive' ? ports : { ...ports, catalog: inAnyCase(ports.catalog) }
}

/** Builds the delete scope. `catalogs` list the tables that could share a folder with the one being maintained. */
export function deleteScopeFrom(
  flags: { catalog?: string; deleteWithin?: string[] },
  catalogs: Catalog[],
): DeleteScope {
  let tableLocations: Promise<TableLocations[]> | undefined
  return {
    within: flags.deleteWithin,
    pathBased: flags.catalog === undefined,
    tableLocations() {
      tableLocations ??= Promise.all(catalogs.map(readTableLocations)).then((lists) => lists.flat())
      return tableLocations
    },
  }
}
