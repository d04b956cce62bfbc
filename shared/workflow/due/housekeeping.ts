// The work besides compaction. A scheduled look asks whether any is due, and the housekeep step does it.

import { messageOf, TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import type { DeletionReport } from '../../maintenance/cleanup/deleter.ts'
import { expireSnapshots, expiryIsDue } from '../../maintenance/expiry/expire.ts'
import { isFailure } from '../../maintenance/maintain.ts'
import { manifestRewriteIsDue, rewriteManifests } from '../../maintenance/manifests/rewrite.ts'
import { applyAutomaticTags, automaticTagsAreDue } from '../../maintenance/tags/automatic.ts'
import { resolveOptions } from '../../policy/option.ts'
import { tableOptions } from '../../policy/table.ts'
import { layersOf, type StepPorts } from '../ports.ts'
import { type Housekeeping, type Run, shorten, withFailures } from '../run.ts'
import { type TableState, updateTableState } from '../state/table-state.ts'
import { damageHasChanged, withDamage } from './damaged-files.ts'
import { deleteScopeOf } from './delete-scope.ts'
import { sweepIsDue, sweepOrphans } from './orphan-sweep.ts'

/** Of the step's 15 minutes. The rest is for the batch or the commit that is under way. */
const WORKING_MS = 7 * 60_000
const MAX_NOTES = 5

interface Result extends Partial<DeletionReport> {
  outcome?: string
  reason?: string
  counts?: Omit<Housekeeping, 'notes'>
}

interface Chore {
  name: string
  isDue(ports: StepPorts, table: Table, state: TableState): Promise<boolean>
  run(ports: StepPorts, table: Table, call: { runId: string; state: TableState; deadlineMs: number }): Promise<Result>
}

/** Tags come first, so that expiry cannot take a snapshot that is owed one. */
const CHORES: Chore[] = [
  {
    name: 'tags',
    isDue: (ports, table) => automaticTagsAreDue(ports, table, layersOf(ports)),
    async run(ports, { name }) {
      const report = await applyAutomaticTags(ports, { table: name, ...layersOf(ports) })
      return { ...report, counts: { tagsCreated: report.created.length, refsRemoved: report.removed.length } }
    },
  },
  {
    name: 'manifests',
    isDue: (ports, table) => manifestRewriteIsDue(ports, table, layersOf(ports)),
    async run(ports, { name }) {
      const report = await rewriteManifests(ports, {
        table: name,
        automatic: true,
        ...layersOf(ports),
      })
      return { ...report, counts: { manifestsRemoved: report.manifestsRemoved } }
    },
  },
  {
    name: 'expiry',
    isDue: (ports, table) => expiryIsDue(ports, table, layersOf(ports)),
    async run(ports, { name }, { deadlineMs }) {
      const request = {
        table: name,
        automatic: true,
        ...layersOf(ports),
        deleteScope: deleteScopeOf(ports),
        deadlineMs,
      }
      const report = await expireSnapshots(ports, request)
      return {
        ...report,
        counts: { snapshotsExpired: report.snapshotIds.length, refsRemoved: report.refsRemoved.length },
      }
    },
  },
  {
    name: 'orphans',
    isDue: async (ports, table, state) => sweepIsDue(ports, table, state),
    async run(ports, table, call) {
      const report = await sweepOrphans(ports, table, call)
      return { ...report, counts: { orphansMarked: report?.marked } }
    },
  },
]

function choresOf({ deployment }: StepPorts, { metadata }: Table): Chore[] {
  return resolveOptions(tableOptions, metadata.properties, deployment).enabled ? CHORES : []
}

/** A chore that cannot tell is due, so that a run fails with the cause where an operator will see it. */
export async function dueChores(ports: StepPorts, table: Table, state: TableState) {
  const found = { due: [] as string[], refusals: [] as string[] }
  if (await damageHasChanged(ports, table, state)) found.due.push('damage')
  for (const chore of choresOf(ports, table)) {
    try {
      if (await chore.isDue(ports, table, state)) found.due.push(chore.name)
    } catch (error) {
      if (error instanceof UnsupportedError) found.refusals.push(`${chore.name}: ${error.message}`)
      else found.due.push(chore.name)
    }
  }
  return found
}

function failuresOf({ outcome, reason, failures = [] }: Result): string[] {
  if (outcome === 'unknown') return [`it is unknown whether the commit landed: ${reason}`]
  return failures.slice(0, MAX_NOTES).map((failure) => `${failure.subject} could not be deleted: ${failure.reason}`)
}

function withResult(run: Run, name: string, result: Result): Run {
  const { counts, filesDeleted, bytesDeleted, filesLeftAlone, warnings = [], leftAlone = [] } = result
  const done: Housekeeping = { ...run.housekeeping }
  const added = Object.entries({ ...counts, filesDeleted, bytesDeleted, filesLeftAlone })
  for (const [key, count] of added as [Exclude<keyof Housekeeping, 'notes'>, number | undefined][]) {
    if (count) done[key] = (done[key] ?? 0) + count
  }
  const notes = [...warnings, ...leftAlone.slice(0, 2).map(({ subject, reason }) => `${subject}: ${reason}`)]
  if (notes.length > 0) done.notes = [...(done.notes ?? []), ...notes.map(shorten)].slice(0, MAX_NOTES)
  const failures = failuresOf(result).map((failure) => `${name}: ${failure}`)
  return withFailures({ ...run, housekeeping: done }, failures)
}

/** One chore's failure does not stop the rest. What time cuts short is owed a scheduled look, and so a new run. */
export async function doChores(ports: StepPorts, started: Run, state: TableState): Promise<Run> {
  const deadlineMs = ports.clock.now() + WORKING_MS
  let table = await loadTable(ports.catalog, started.table)
  const reviewed = await withDamage(ports, started, table, state)
  let run = reviewed
  let tagsAreOwed = false
  for (const chore of choresOf(ports, table)) {
    if (chore.name === 'expiry' && tagsAreOwed) continue
    let result: Result
    try {
      if (!(await chore.isDue(ports, table, state))) continue
      const isLate = run !== reviewed && ports.clock.now() > deadlineMs
      result = isLate ? { unfinished: true } : await chore.run(ports, table, { runId: run.id, state, deadlineMs })
      run = withResult(run, chore.name, result)
      table = await loadTable(ports.catalog, run.table)
    } catch (error) {
      if (error instanceof TableNotFoundError) throw error
      result = { outcome: 'failed' }
      run =
        error instanceof UnsupportedError
          ? withResult(run, chore.name, { warnings: [error.message] })
          : withFailures(run, [`${chore.name}: ${messageOf(error)}`])
    }
    if (chore.name === 'tags') tagsAreOwed = isFailure(result.outcome)
    if (!result.unfinished) continue
    await updateTableState(ports, run.table, (latest) => ({ ...latest, owedLook: 'schedule' }))
    break
  }
  return run
}
