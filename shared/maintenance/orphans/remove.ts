import { interruptible } from '../../base/interruption.ts'
import type { ObjectInfo } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import { loadTable } from '../../iceberg/table.ts'
import type { Layers } from '../../policy/option.ts'
import { orphanCutoff } from '../../policy/orphans.ts'
import type { DeleteScope } from '../cleanup/delete-scope.ts'
import { Deleter, type DeletionOptions, type DeletionReport } from '../cleanup/deleter.ts'
import { readingMetadataFiles } from '../cleanup/metadata-files.ts'
import { readMarkers, runningRewrites } from '../markers/markers.ts'
import { checkDeletable, checkWritable } from '../preconditions/checks.ts'
import { checkOwnFiles } from '../preconditions/other-formats.ts'
import { type Findings, findOrphans, type Search } from './find.ts'

export interface OrphanRequest extends Layers, DeletionOptions, Pick<Search, 'startAfter' | 'limit'> {
  table: string
  deleteScope?: DeleteScope
  /** Picks the orphans to delete now. Default: all. */
  choose?(orphans: ObjectInfo[]): ObjectInfo[]
}

/** What `firn remove-orphans --json` prints. */
export interface OrphanReport extends DeletionReport, Omit<Findings, 'orphans'> {
  table: string
  /** `planned` is a dry run that found orphans. `failed` means that some could not be deleted. */
  outcome: 'removed' | 'nothing' | 'planned' | 'failed'
}

export async function removeOrphans(given: Ports, request: OrphanRequest): Promise<OrphanReport> {
  const ports = readingMetadataFiles(interruptible(given))
  const { dryRun, deleteScope = {}, startAfter, limit } = request
  const table = await loadTable(ports.catalog, request.table)
  const nowMs = ports.clock.now()
  const ageCutoffMs = orphanCutoff(table.metadata.properties, request, nowMs)
  checkDeletable(table)
  await checkOwnFiles(ports.store, table)
  const deleter = new Deleter(ports, request)
  deleter.report.warnings.push(...(await checkWritable(ports, request.table, dryRun)))

  // The outputs of a rewrite are unreferenced until its commit, however long that takes. S3 rounds times to seconds.
  const rewrites = runningRewrites(await readMarkers(ports.store, table), nowMs)
  const cutoffMs = Math.min(ageCutoffMs, ...rewrites.map(({ startedMs }) => startedMs - 1000))
  const { orphans, ...found } = await findOrphans(ports, table, { cutoffMs, deleteScope, startAfter, limit }, deleter)
  await deleter.deleteWithVersions(request.choose?.(orphans) ?? orphans)

  const { filesDeleted, filesFailed } = deleter.report
  const done = dryRun ? 'planned' : 'removed'
  const outcome = filesFailed > 0 ? 'failed' : filesDeleted > 0 ? done : 'nothing'
  return { table: request.table, outcome, ...found, ...deleter.report }
}
