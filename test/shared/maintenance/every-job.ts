// Runs each job on a test table, for tests of what firn must accept and what it must refuse.
import { expect } from 'vitest'
import { inspectTable } from '../../../shared/maintenance/inspect/inspect.ts'
import { rewriteManifests } from '../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { compact } from './compaction/steps.ts'
import { expire } from './expiry/support.ts'

const WEEK = 7 * 24 * 3_600_000

export const JOBS = {
  inspect: (table) => inspectTable(table.ports, { table: table.name }),
  orphans(table) {
    table.ports.clock.advance(WEEK)
    return removeOrphans(table.ports, { table: table.name })
  },
  expiry: (table) => expire(table),
  manifests: (table) => rewriteManifests(table.ports, { table: table.name, rewriteAll: true }),
  compaction: (table) => compact(table),
}

/** Runs the jobs in that order and expiry once more, checks the rows after each, and returns the reports. */
export async function everyJob(table, ids) {
  const reports = {}
  for (const [name, job] of [...Object.entries(JOBS), ['lastExpiry', JOBS.expiry]]) {
    reports[name] = await job(table)
    if (ids) expect(await table.ids(), name).toEqual(ids)
  }
  return reports
}
