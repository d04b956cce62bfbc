// The flags that say where a table is, and the ports that they open.
import type { Command } from 'commander'
import { type CatalogConfig, openCatalog, openStore } from '../shared/adapters/open.ts'
import { systemClock } from '../shared/base/clock.ts'
import { UsageError } from '../shared/base/errors.ts'
import type { Ports } from '../shared/base/ports.ts'
import { systemRandom } from '../shared/base/random.ts'

export interface ConnectionFlags {
  catalog?: string
  lockTable?: string
  soleWriter?: boolean
  endpoint?: string
  region?: string
  pathStyle?: boolean
}

export const TABLE_HELP = 'the folder or s3:// location of a path-based table, or db.table with --catalog'

export function withConnectionFlags(command: Command): Command {
  return command
    .optionsGroup('Where the table is:')
    .option('--catalog <catalog>', 'dynamodb, or dynamodb:TABLE for another DynamoDB table than "iceberg"')
    .option('--lock-table <name>', "the DynamoDB table of the writers' DynamoDbLockManager")
    .option('--sole-writer', 'your word that nothing else writes to this path-based table on S3')
    .option('--endpoint <url>', 'of an S3-compatible store')
    .option('--path-style', 'put the bucket in the path of each request, not in the host name')
    .option('--region <region>', 'the AWS region, where not the one of your AWS settings')
}

function catalogConfig({ catalog, lockTable, soleWriter, region }: ConnectionFlags): CatalogConfig {
  if (catalog === undefined) return { type: 'hadoop', lockTable, soleWriter, region }
  const dynamodb = /^dynamodb(?::([\w.-]+))?$/i.exec(catalog.trim())
  if (dynamodb) return { type: 'dynamodb', table: dynamodb[1] ?? 'iceberg', lockTable, region }
  throw new UsageError(`--catalog is "${catalog}", but it takes dynamodb or dynamodb:TABLE`)
}

export async function connect(flags: ConnectionFlags): Promise<Ports> {
  const { endpoint, region, pathStyle } = flags
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new UsageError(`--endpoint is "${endpoint}", but it takes a URL, such as http://localhost:9000`)
  }
  const deps = { store: openStore({ endpoint, region, pathStyle }), clock: systemClock, random: systemRandom }
  return { ...deps, catalog: await openCatalog(catalogConfig(flags), deps) }
}
