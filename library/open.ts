// The flags that say where a table is, and the ports that they open.
import type { Command } from 'commander'
import { inAnyCase } from '../shared/adapters/any-case-catalog.ts'
import { type CatalogConfig, openPorts } from '../shared/adapters/open.ts'
import { urlProblem } from '../shared/adapters/rest/options.ts'
import { systemClock } from '../shared/base/clock.ts'
import { UsageError } from '../shared/base/errors.ts'
import type { Ports } from '../shared/base/ports.ts'
import { systemRandom } from '../shared/base/random.ts'
import { refusingPaimon } from '../shared/maintenance/paimon/refusal.ts'
import type { ConnectOptions } from './types.ts'

export type ConnectionFlags = ConnectOptions

export const TABLE_HELP = 'the folder or s3:// location of a path-based table, or db.table with --catalog'

const CATALOGS = 'dynamodb[:TABLE], glue[:ACCOUNT], https://… (REST) or thrift://… (Hive)'

export function withConnectionFlags(command: Command): Command {
  const collect = (value: string, earlier: string[] = []) => [...earlier, value]
  return command
    .optionsGroup('Where the table is:')
    .option('--catalog <catalog>', CATALOGS)
    .option('--lock-table <name>', "the DynamoDB table of the writers' DynamoDbLockManager")
    .option('--sole-writer', 'your word that nothing else writes to this path-based table on S3')
    .option('--endpoint <url>', 'of an S3-compatible store')
    .option('--path-style', 'put the bucket in the path of each request, not in the host name')
    .option('--region <region>', 'the AWS region, where not the one of your AWS settings')
    .optionsGroup('A REST catalog (sign in with FIRN_CATALOG_TOKEN, or FIRN_CATALOG_CREDENTIAL=id:secret):')
    .option('--warehouse <name>', "the catalog's name for the warehouse")
    .option('--catalog-secret <name>', 'take the token or credential from this secret in Secrets Manager')
    .option('--oauth2-server-uri <url>', "the token endpoint, where not the catalog's own")
    .option('--oauth2-scope <scope>', 'where not "catalog"')
    .option('--sigv4 <service>', 'sign with your AWS credentials, for glue, s3tables or execute-api')
    .option('--catalog-header <name=value>', 'a header for every request; can be repeated', collect)
    .option('--no-vended-credentials', "reach the files with your own credentials, not the catalog's")
    .optionsGroup('A Hive metastore:')
    .option('--hive-user <name>', 'where not HADOOP_USER_NAME, or "firn"')
    .option('--no-hive-lock', 'the writers have iceberg.engine.hive.lock-enabled=false')
}

/** A flag that was silently ignored could leave someone believing in a lock. */
function refuseStrayFlags(flags: ConnectionFlags, { type }: CatalogConfig): void {
  const rules: [string, unknown, CatalogConfig['type'][]][] = [
    ['--lock-table', flags.lockTable, ['hadoop', 'dynamodb', 'glue']],
    ['--warehouse', flags.warehouse, ['rest']],
    ['--catalog-secret', flags.catalogSecret, ['rest']],
    ['--oauth2-server-uri', flags.oauth2ServerUri, ['rest']],
    ['--oauth2-scope', flags.oauth2Scope, ['rest']],
    ['--sigv4', flags.sigv4, ['rest']],
    ['--catalog-header', flags.catalogHeader, ['rest']],
    ['--no-vended-credentials', flags.vendedCredentials === false, ['rest']],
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

function restConfig(uri: string, flags: ConnectionFlags): CatalogConfig {
  const { warehouse, oauth2ServerUri, oauth2Scope, sigv4, vendedCredentials, region } = flags
  for (const [flag, url] of Object.entries({ '--catalog': uri, '--oauth2-server-uri': oauth2ServerUri })) {
    const problem = url === undefined ? undefined : urlProblem(url)
    if (problem) throw new UsageError(`${flag} ${problem}`)
  }
  const headers = Object.fromEntries((flags.catalogHeader ?? []).map(parseHeader))
  const settings = { uri, warehouse, oauth2ServerUri, oauth2Scope, sigv4, headers, vendedCredentials, region }
  return { type: 'rest', secretId: flags.catalogSecret, ...settings }
}

function catalogConfig(flags: ConnectionFlags): CatalogConfig {
  const { lockTable, soleWriter, region } = flags
  const catalog = flags.catalog?.trim()
  if (catalog === undefined) return { type: 'hadoop', lockTable, soleWriter, region }
  const dynamodb = /^dynamodb(?::([\w.-]+))?$/i.exec(catalog)
  if (dynamodb) return { type: 'dynamodb', table: dynamodb[1] ?? 'iceberg', lockTable, region }
  const glue = /^glue(?::(\d{12}))?$/i.exec(catalog)
  if (glue) return { type: 'glue', catalogId: glue[1], lockTable, region }
  if (/^https?:\/\//i.test(catalog)) return restConfig(catalog, flags)
  if (/^thrift:\/\//i.test(catalog)) return { type: 'hive', uri: catalog, user: flags.hiveUser, lock: flags.hiveLock }
  throw new UsageError(`--catalog is "${catalog}", but it takes ${CATALOGS}`)
}

export async function connect(flags: ConnectionFlags): Promise<Ports> {
  const { endpoint, region, pathStyle } = flags
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new UsageError(`--endpoint is "${endpoint}", but it takes a URL, such as http://localhost:9000`)
  }
  const config = catalogConfig(flags)
  refuseStrayFlags(flags, config)
  const ports = await openPorts(config, { endpoint, region, pathStyle }, { clock: systemClock, random: systemRandom })
  if (config.type === 'hadoop') return { ...ports, catalog: refusingPaimon(ports.catalog, ports.store) }
  // Glue and Hive know only lower case, and a path is not a name.
  return config.type === 'dynamodb' || config.type === 'rest' ? { ...ports, catalog: inAnyCase(ports.catalog) } : ports
}
