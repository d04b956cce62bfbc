import type { Catalog } from '../../base/catalog.ts'
import { UsageError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { parseSqlUri } from './address.ts'
import type { Database } from './database.ts'
import { loginInEnvironment, loginInSecretsManager } from './login.ts'
import { SqlCatalog } from './sql-catalog.ts'

export interface SqlCatalogOptions {
  uri: string
  /** The name that the writers give the catalog. It is needed where the database holds several. */
  catalogName?: string
  /** A secret in Secrets Manager that holds the password, as plain text or as RDS's JSON. */
  secretId?: string
  region?: string
  /** Holds the new tables of a namespace that has no location. */
  warehouse?: string
}

/** Loads the one driver that the URI needs. Nothing is connected to until the first statement. */
export async function openDatabase({ uri, secretId, region }: SqlCatalogOptions): Promise<Database> {
  const address = parseSqlUri(uri)
  if (address.dialect === 'sqlite') {
    if (secretId) throw new UsageError('--catalog-secret has no use with SQLite, which has no password; remove it')
    const { SqliteDatabase } = await import('./sqlite.ts')
    return new SqliteDatabase(address)
  }
  const { ServerDatabase } = await import('./server-database.ts')
  const driver =
    address.dialect === 'postgres' ? (await import('./postgres.ts')).postgres : (await import('./mysql.ts')).mysqlDriver
  const login = secretId ? loginInSecretsManager(address, secretId, region) : loginInEnvironment(address)
  return new ServerDatabase(address, driver, login)
}

export async function openSqlCatalog(options: SqlCatalogOptions, ports: Omit<Ports, 'catalog'>): Promise<Catalog> {
  return new SqlCatalog({ ...options, database: await openDatabase(options) }, ports)
}
