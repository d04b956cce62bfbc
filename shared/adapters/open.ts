// Each SDK and library is behind a dynamic import, so that a command pays only for loading what it uses.
import type { Catalog } from '../base/catalog.ts'
import { systemClock } from '../base/clock.ts'
import { FileError, UsageError } from '../base/errors.ts'
import { HDFS_SCHEMES, S3_SCHEMES, schemeOf } from '../base/location.ts'
import type { Lock } from '../base/lock.ts'
import type { ObjectStore } from '../base/object-store.ts'
import type { Ports } from '../base/ports.ts'
import { systemRandom } from '../base/random.ts'
import type { DynamoDbLockOptions } from './dynamodb/dynamodb-lock.ts'
import { diskSpill } from './files/disk-spill.ts'
import { FileStore } from './files/file-store.ts'
import { HadoopCatalog } from './hadoop/hadoop-catalog.ts'
import { mountingTables } from './hdfs/bare-paths.ts'
import type { HdfsStore } from './hdfs/hdfs-store.ts'
import { Mounts } from './hdfs/mounts.ts'
import type { HdfsOptions } from './hdfs/options.ts'
import { inOwnSpelling } from './hdfs/own-spelling.ts'
import type { HiveCatalogOptions } from './hive/hive-catalog.ts'
import type { RestSettings } from './rest/options.ts'
import { VendedStores } from './rest/vended-stores.ts'
import { RoutingStore } from './routing-store.ts'
import { customEndpoint, type S3Options } from './s3/endpoint.ts'
import type { SqlCatalogOptions } from './sql/open-sql.ts'

export type CatalogConfig =
  | { type: 'dynamodb'; table: string; lockTable?: string; region?: string; warehouse?: string }
  | {
      type: 'hadoop'
      warehouse?: string
      otherWarehouses?: string[]
      lockTable?: string
      soleWriter?: boolean
      region?: string
    }
  | { type: 'glue'; catalogId?: string; lockTable?: string; region?: string; warehouse?: string }
  /** `secretId` names a secret in Secrets Manager. Without it, the secret is in the environment. */
  | ({ type: 'rest'; secretId?: string } & RestSettings)
  | ({ type: 'hive' } & HiveCatalogOptions)
  | ({ type: 'sql' } & SqlCatalogOptions)

export interface StorageOptions extends S3Options {
  hdfs?: HdfsOptions
}

type CatalogDeps = Omit<Ports, 'catalog'>

/** Tencent's and Alibaba's stores, which speak S3's protocol at their own endpoints. */
const S3_COMPATIBLE_SCHEMES = ['cosn', 'oss']

async function openS3(options: S3Options): Promise<ObjectStore> {
  const { S3Store } = await import('./s3/s3-store.ts')
  return new S3Store(options)
}

/** The HDFS store, which is opened when first needed, and the paths with no scheme that belong to it. */
function hdfsAccess(options: HdfsOptions = {}) {
  const mounts = new Mounts()
  for (const folder of options.mounts ?? []) mounts.add(folder)
  let store: Promise<HdfsStore> | undefined
  const open = () => {
    const ports = { clock: systemClock, random: systemRandom }
    store ??= import('./hdfs/open-hdfs.ts').then(({ openHdfs }) => openHdfs(options, ports, mounts))
    return store
  }
  return { mounts, open }
}

export function openStore(
  options: StorageOptions = {},
  vended?: VendedStores,
  hdfs = hdfsAccess(options.hdfs),
): ObjectStore {
  const files = new FileStore()
  let s3: Promise<ObjectStore> | undefined
  const own = () => {
    s3 ??= openS3(options)
    return s3
  }
  return new RoutingStore(async (location) => {
    const scheme = schemeOf(location)
    if (hdfs.mounts.qualify(location)) return hdfs.open()
    if (scheme === 'file') return files
    if (S3_COMPATIBLE_SCHEMES.includes(scheme)) {
      if (customEndpoint(options) === undefined && !vended?.endpointFor(location)) {
        throw new FileError(location, `${scheme}:// needs the store's S3 endpoint; set AWS_ENDPOINT_URL_S3`)
      }
    } else if (!S3_SCHEMES.includes(scheme)) {
      const known = [...S3_SCHEMES, ...S3_COMPATIBLE_SCHEMES, ...HDFS_SCHEMES].map((name) => `${name}://`).join(', ')
      throw new FileError(location, `${scheme}:// is not supported; firn works on local folders and on ${known}`)
    }
    return vended ? vended.storeFor(location, own) : own()
  })
}

/** Opens a catalog and the store for its tables, which uses any access that the catalog gives. */
export async function openPorts(
  config: CatalogConfig,
  storage: StorageOptions,
  { clock, random }: Pick<Ports, 'clock' | 'random'>,
): Promise<Ports> {
  const vends = config.type === 'rest' && config.vendedCredentials !== false
  const vended = vends ? new VendedStores(storage, clock, openS3) : undefined
  const hdfs = hdfsAccess(storage.hdfs)
  const deps = { store: openStore(storage, vended, hdfs), clock, random }
  const opened = await openCatalog(config, deps, vended)
  const catalog = mountingTables(config.type === 'hadoop' ? inOwnSpelling(opened, deps.store, hdfs.mounts) : opened, {
    mounts: hdfs.mounts,
    // A path-based table's name says where it is.
    defaultCluster: async () =>
      config.type !== 'hadoop' && (await hdfs.open()).hasDefaultCluster ? hdfs.open() : undefined,
  })
  return { ...deps, spill: diskSpill(), catalog }
}

export async function openCatalog(config: CatalogConfig, deps: CatalogDeps, stores?: VendedStores): Promise<Catalog> {
  switch (config.type) {
    case 'dynamodb': {
      const { DynamoDbCatalog } = await import('./dynamodb/dynamodb-catalog.ts')
      const lock = await openLock(config, { createTable: true }, deps)
      return new DynamoDbCatalog({ ...config, lock }, deps)
    }
    case 'hadoop': {
      // This lock must be the writers' own. A table created under a mistyped name would exclude nobody.
      const lock = await openLock(config, { createTable: false }, deps)
      return new HadoopCatalog({ ...config, lock }, deps)
    }
    case 'glue': {
      const { GlueCatalog } = await import('./glue/glue-catalog.ts')
      return new GlueCatalog({ ...config, lock: await openLock(config, { createTable: false }, deps) }, deps)
    }
    case 'rest': {
      const { RestCatalog } = await import('./rest/rest-catalog.ts')
      const { secretInEnvironment, secretInSecretsManager } = await import('./rest/secrets.ts')
      const secret = config.secretId ? secretInSecretsManager(config.secretId, config.region) : secretInEnvironment
      return new RestCatalog({ ...config, secret, stores }, deps)
    }
    case 'hive': {
      const { HiveCatalog } = await import('./hive/hive-catalog.ts')
      return new HiveCatalog(config, deps)
    }
    case 'sql': {
      const { openSqlCatalog } = await import('./sql/open-sql.ts')
      return openSqlCatalog(config, deps)
    }
    default:
      throw new UsageError(
        `unknown catalog ${JSON.stringify((config as { type?: unknown }).type)}; its type must be dynamodb, glue, rest, hive, sql or hadoop`,
      )
  }
}

async function openLock(
  { lockTable, region }: { lockTable?: string; region?: string },
  options: Pick<DynamoDbLockOptions, 'createTable'>,
  deps: CatalogDeps,
): Promise<Lock | undefined> {
  if (!lockTable) return undefined
  const { DynamoDbLock } = await import('./dynamodb/dynamodb-lock.ts')
  return new DynamoDbLock({ table: lockTable, region, ...options }, deps)
}
