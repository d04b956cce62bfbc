import type { CompactionReport } from '../shared/maintenance/compaction/run.ts'
import type { ExpiryReport } from '../shared/maintenance/expiry/expire.ts'
import type { Inspection } from '../shared/maintenance/inspect/inspect.ts'
import type { MaintenanceReport } from '../shared/maintenance/maintain.ts'
import type { ManifestRewriteReport } from '../shared/maintenance/manifests/rewrite.ts'
import type { OrphanReport } from '../shared/maintenance/orphans/remove.ts'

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
