import type { CompactionReport } from '../shared/maintenance/compaction/run.ts'
import type { ExpiryReport } from '../shared/maintenance/expiry/expire.ts'
import type { Inspection } from '../shared/maintenance/inspect/inspect.ts'
import type { MaintenanceReport } from '../shared/maintenance/maintain.ts'
import type { ManifestRewriteReport } from '../shared/maintenance/manifests/rewrite.ts'
import type { OrphanReport } from '../shared/maintenance/orphans/remove.ts'

/** Where the tables are. Each is the command's flag of the same name. */
export interface ConnectOptions {
  /** `dynamodb[:TABLE]`, `glue[:ACCOUNT]`, `https://…` or `thrift://…`. Without it, a table's name is its location. */
  catalog?: string
  /** The DynamoDB table of the writers' `DynamoDbLockManager`. */
  lockTable?: string
  /** An assertion that nothing else writes to the path-based tables on S3. */
  soleWriter?: boolean
  /** The URL of an S3-compatible store. */
  endpoint?: string
  pathStyle?: boolean
  region?: string
  /** A REST catalog's name for the warehouse. */
  warehouse?: string
  /** The secret in Secrets Manager that holds a REST catalog's token or credential. */
  catalogSecret?: string
  oauth2ServerUri?: string
  oauth2Scope?: string
  /** The service for which to sign a REST catalog's requests. */
  sigv4?: string
  /** Headers for every request to a REST catalog, each as `name=value`. */
  catalogHeader?: string[]
  /** False reaches the files with your own credentials, not a REST catalog's. */
  vendedCredentials?: boolean
  /** The URL of a remote signer at another origin than the catalog's, which may be given the catalog's credentials. */
  trustedSigner?: string
  hiveUser?: string
  /** False where the writers have `iceberg.engine.hive.lock-enabled=false`. */
  hiveLock?: boolean
}

/** Settings by property name, such as `firn.compaction.target-file-size-bytes`. They override the table's properties. */
export type Policy = Record<string, string | number | boolean>

export interface InspectOptions {
  policy?: Policy
  branch?: string
  /** Also lists the table's folders, to count orphan files as reclaimable. */
  orphans?: boolean
}

export interface RewriteManifestsOptions {
  policy?: Policy
  branch?: string
  /** Rewrites every file, whatever its size. */
  rewriteAll?: boolean
  dryRun?: boolean
}

export interface CompactOptions extends RewriteManifestsOptions {
  /** Rewrites only files that may hold such rows, as in `country = 'cn'`. */
  where?: string
}

export interface DeleteOptions {
  policy?: Policy
  /** Where files may be deleted. Default: the table's folder. */
  deleteWithin?: string[]
  dryRun?: boolean
}

/** Each method is the command of the same name, and gives what its `--json` prints. Check a report's `outcome`. */
export interface FirnClient {
  inspect(table: string, options?: InspectOptions): Promise<Inspection>
  compact(table: string, options?: CompactOptions): Promise<CompactionReport>
  rewriteManifests(table: string, options?: RewriteManifestsOptions): Promise<ManifestRewriteReport>
  expire(table: string, options?: DeleteOptions): Promise<ExpiryReport>
  removeOrphans(table: string, options?: DeleteOptions): Promise<OrphanReport>
  /** Runs every job that the policy enables. A job's failure is in the report, and stops no other job. */
  maintain(table: string, options?: DeleteOptions): Promise<MaintenanceReport>
}
