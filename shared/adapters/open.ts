// The AWS SDK is behind dynamic imports, so that a command on a folder never pays for loading it.
import type { Catalog } from '../base/catalog.ts'
import { FileError, UsageError } from '../base/errors.ts'
import { S3_SCHEMES, schemeOf } from '../base/location.ts'
import type { Lock } from '../base/lock.ts'
import type { ObjectStore } from '../base/object-store.ts'
import type { Ports } from '../base/ports.ts'
import type { DynamoDbLockOptions } from './dynamodb/dynamodb-lock.ts'
import { FileStore } from './files/file-store.ts'
import { HadoopCatalog } from './hadoop/hadoop-catalog.ts'
import { RoutingStore } from './routing-store.ts'
import { customEndpoint, type S3Options } from './s3/endpoint.ts'

export type CatalogConfig =
  | { type: 'dynamodb'; table: string; lockTable?: string; region?: string }
  | { type: 'hadoop'; warehouse?: string; lockTable?: string; soleWriter?: boolean; region?: string }

type CatalogDeps = Omit<Ports, 'catalog'>

/** Tencent's and Alibaba's stores, which speak S3's protocol at their own endpoints. */
const S3_COMPATIBLE_SCHEMES = ['cosn', 'oss']

export function openStore(options: S3Options = {}): ObjectStore {
  const files = new FileStore()
  let s3: Promise<ObjectStore> | undefined
  return new RoutingStore(async (location) => {
    const scheme = schemeOf(location)
    if (scheme === 'file') return files
    if (S3_COMPATIBLE_SCHEMES.includes(scheme)) {
      if (customEndpoint(options) === undefined) {
        throw new FileError(location, `${scheme}:// needs the store's S3 endpoint; set AWS_ENDPOINT_URL_S3`)
      }
    } else if (!S3_SCHEMES.includes(scheme)) {
      const known = [...S3_SCHEMES, ...S3_COMPATIBLE_SCHEMES].map((name) => `${name}://`).join(', ')
      throw new FileError(location, `${scheme}:// is not supported; firn works on local folders and on ${known}`)
    }
    s3 ??= import('./s3/s3-store.ts').then(({ S3Store }) => new S3Store(options))
    return s3
  })
}

export async function openCatalog(config: CatalogConfig, deps: CatalogDeps): Promise<Catalog> {
  switch (config.type) {
    case 'dynamodb': {
      const { DynamoDbCatalog } = await import('./dynamodb/dynamodb-catalog.ts')
      const lock = await openLock(config, { createTable: true }, deps)
      return new DynamoDbCatalog({ table: config.table, region: config.region, lock }, deps)
    }
    case 'hadoop': {
      // This lock must be the writers' own. A table created under a mistyped name would exclude nobody.
      const lock = await openLock(config, { createTable: false }, deps)
      return new HadoopCatalog({ warehouse: config.warehouse, soleWriter: config.soleWriter, lock }, deps)
    }
    default:
      throw new UsageError(`unknown catalog ${JSON.stringify(config)}; its type must be dynamodb or hadoop`)
  }
}

async function openLock(
  { lockTable, region }: CatalogConfig,
  options: Pick<DynamoDbLockOptions, 'createTable'>,
  deps: CatalogDeps,
): Promise<Lock | undefined> {
  if (!lockTable) return undefined
  const { DynamoDbLock } = await import('./dynamodb/dynamodb-lock.ts')
  return new DynamoDbLock({ table: lockTable, region, ...options }, deps)
}
