import { FirnError, messageOf } from '../../base/errors.ts'
import { formatInstant } from '../../base/instant.ts'
import type { Ports } from '../../base/ports.ts'
import { formatJson } from '../../iceberg/metadata/json.ts'
import { parseMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { applyUpdates } from '../../iceberg/metadata/updates.ts'
import { loggedVersions } from '../../iceberg/references.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { cutoffOf } from '../../policy/age-limit.ts'
import { type ExpiryPolicy, expiryPolicy } from '../../policy/expiry.ts'
import { type Layers, resolveOptions } from '../../policy/option.ts'
import { writerOptions } from '../../policy/writers.ts'
import { type Bounds, Territory } from '../cleanup/delete-scope.ts'
import { Deleter, type DeletionOptions, type DeletionReport } from '../cleanup/deleter.ts'
import { readingMetadataFiles } from '../cleanup/metadata-files.ts'
import { unresolved } from '../markers/damage.ts'
import { type ExpiryNote, type Note, readNotes, runningRewrites, type Stored } from '../markers/markers.ts'
import { checkDeletable, checkWritable, reload } from '../preconditions/checks.ts'
import { checkNoRivalHistory } from '../preconditions/forked-history.ts'
import { checkOwnFiles } from '../preconditions/other-formats.ts'
import { owedTags } from '../tags/automatic.ts'
import { historyOfWriters } from '../writers/waiting.ts'
import { type Cleanup, deleteOldVersions, deleteUnreachable } from './cleanup.ts'
import { commitExpiry, noteOf, updatesOf } from './commit.ts'
import { changesTable, type ExpiryPlan, planExpiry } from './plan.ts'

export interface ExpiryRequest extends Layers, DeletionOptions {
  table: string
  /** Does only what the policy asks for, and counts a snapshot's age from when it stopped being a head. */
  automatic?: boolean
  bounds?: Bounds
}

/** What `firn expire --json` prints. */
export interface ExpiryReport extends DeletionReport {
  table: string
  /** `planned` is a dry run that found work. `failed` means that some files could not be deleted. */
  outcome: 'expired' | 'nothing' | 'planned' | 'conflict' | 'unknown' | 'failed'
  reason?: string
  /** The time before which a snapshot counts as old. */
  olderThan: string
  snapshotIds: string[]
  refsRemoved: string[]
  kept: ExpiryPlan['kept']
}

async function precautionsFor({ store, clock }: Ports, table: Table, notes: Stored<Note>[], layers: Layers) {
  const { metadata } = table
  const damage = (await unresolved(store, table, notes)).map(({ path }) => ({
    reason: `they may hold the only sound rows of the damaged file ${path}`,
    snapshots: [...metadata.snapshots.values()],
  }))
  return [
    ...historyOfWriters(metadata, resolveOptions(writerOptions, metadata.properties, layers), clock.now()),
    ...damage,
  ]
}

async function planWith(
  ports: Ports,
  table: Table,
  notes: Stored<Note>[],
  request: Omit<ExpiryRequest, 'table'>,
): Promise<ExpiryPlan> {
  const policy = expiryPolicy(table.metadata.properties, request)
  const nowMs = ports.clock.now()
  if (!policy.isAskedFor) return { refs: [], snapshots: [], kept: [], shortensLog: false }
  checkDeletable(table)
  return planExpiry(table.metadata, {
    policy,
    rewrites: runningRewrites(notes, nowMs),
    owedTags: owedTags(ports, table, request),
    precautions: policy.automatic ? await precautionsFor(ports, table, notes, request) : [],
    nowMs,
  })
}

/** The notes that can go once their files have. One whose commit may yet land is not among them. */
function settled(notes: Stored<Note>[], { metadata }: Table, nowMs: number): Stored<Note>[] {
  const hasLanded = (note: Note) =>
    note.kind === 'expiry' && !note.snapshots.some(({ id }) => metadata.snapshots.has(BigInt(id)))
  return notes.filter((note) => note.untilMs < nowMs || hasLanded(note))
}

const isExpiryNote = (note: Note): note is ExpiryNote => note.kind === 'expiry'

/** Whether automatic expiry has anything to do. It reads no manifest. */
export async function expiryIsDue(ports: Ports, table: Table, layers: Layers): Promise<boolean> {
  if (!expiryPolicy(table.metadata.properties, { ...layers, automatic: true }).isAskedFor) return false
  const notes = await readNotes(ports.store, table)
  const plan = await planWith(ports, table, notes, { ...layers, automatic: true })
  return changesTable(plan) || settled(notes, table, ports.clock.now()).length > 0
}

/** The table as the plan would leave it. */
function afterPlan(table: Table, plan: ExpiryPlan, { metadataFiles }: ExpiryPolicy): Table {
  if (!changesTable(plan)) return table
  const { metadata, metadataLocation } = table
  const options = {
    timestampMs: metadata.lastUpdatedMs,
    previousVersionsMax: metadataFiles ?? Number.POSITIVE_INFINITY,
  }
  const { json } = applyUpdates(table, updatesOf(plan), options)
  return { ...table, metadata: parseMetadata(formatJson(json), metadataLocation) }
}

async function cleanUp(cleanup: Cleanup, notes: Note[], { metadataFiles }: ExpiryPolicy): Promise<boolean> {
  const isComplete = await deleteUnreachable(cleanup, notes.filter(isExpiryNote))
  if (metadataFiles === undefined) return isComplete
  await deleteOldVersions(cleanup)
  if (loggedVersions(cleanup.table.metadata).length > metadataFiles) {
    cleanup.deleter.report.warnings.push(
      `${cleanup.table.name} logs more than ${metadataFiles} earlier metadata files again. To hold its writers or its ` +
        'catalog server to that, set write.metadata.previous-versions-max',
    )
  }
  return isComplete
}

/** Commits the expiry, then deletes its files and any that an earlier expiry left. */
export async function expireSnapshots(given: Ports, request: ExpiryRequest): Promise<ExpiryReport> {
  const ports = readingMetadataFiles(given)
  const { store, clock } = ports
  const deleter = new Deleter(ports, request)
  const loaded = await loadTable(ports.catalog, request.table)
  const policy = expiryPolicy(loaded.metadata.properties, request)
  const notes = policy.isAskedFor ? await readNotes(store, loaded) : []
  if (!request.automatic) {
    await checkOwnFiles(store, loaded)
    for (const { path } of await unresolved(store, loaded, notes))
      deleter.report.warnings.push(`${path} is damaged, and the snapshots that expire may hold its only sound rows`)
  }
  const planned = await planWith(ports, loaded, notes, request)
  const cutoffMs = cutoffOf(policy.olderThan, clock.now())
  if (cutoffMs > clock.now())
    deleter.report.warnings.push('older-than is in the future, so no snapshot is too young to expire')
  const report = (outcome: ExpiryReport['outcome'], done?: ExpiryPlan, reason?: string): ExpiryReport => ({
    table: request.table,
    outcome,
    reason,
    olderThan: formatInstant(Math.max(0, cutoffMs)),
    snapshotIds: done?.snapshots.map(({ id }) => String(id)) ?? [],
    refsRemoved: done?.refs ?? [],
    kept: (done ?? planned).kept,
    ...deleter.report,
  })
  const hasWork = changesTable(planned) || notes.length > 0 || policy.metadataFiles !== undefined
  if (!policy.isAskedFor || !hasWork) return report('nothing')
  if (request.automatic) await checkOwnFiles(store, loaded)
  deleter.report.warnings.push(...(await checkWritable(ports, request.table, request.dryRun)))
  await checkNoRivalHistory(ports, loaded)
  const cleanupOf = (table: Table): Cleanup => ({
    store,
    table,
    deleter,
    territory: new Territory(store, table, request.bounds ?? {}),
  })

  if (request.dryRun) {
    const note = noteOf(loaded.metadata, planned, clock.now())
    await cleanUp(cleanupOf(afterPlan(loaded, planned, policy)), [...notes, note], policy)
    return report(changesTable(planned) || deleter.report.filesDeleted > 0 ? 'planned' : 'nothing', planned)
  }

  // From here it goes on to the end, which leaves no note behind.
  ports.signal?.throwIfAborted()
  const planFor = async (base: Table) => planWith(ports, base, await readNotes(store, base), request)
  const { result, plan } = await commitExpiry(ports, loaded, { planFor, metadataFiles: policy.metadataFiles })
  if (result.kind === 'lost') return report('conflict', undefined, result.reason)
  if (result.kind === 'unknown') return report('unknown', undefined, result.reason)
  const done = result.kind === 'declined' ? undefined : plan

  try {
    // A catalog server writes the metadata itself, so only what it now holds says what is gone.
    const table = await reload(ports, loaded)
    const pending = await readNotes(store, table)
    const finished = settled(pending, table, clock.now()).map(({ location }) => location)
    if ((await cleanUp(cleanupOf(table), pending, policy)) && finished.length > 0) {
      for (const { location, reason } of await store.delete(finished))
        deleter.report.warnings.push(`${location}: ${reason}`)
    }
  } catch (cause) {
    if (!(cause instanceof FirnError)) throw cause
    const message = `${request.table}: the files of expired snapshots stay until the next expiry: ${messageOf(cause)}`
    throw new FirnError(message, { cause })
  }
  if (deleter.report.filesFailed > 0) return report('failed', done)
  return report(done || deleter.report.filesDeleted > 0 ? 'expired' : 'nothing', done)
}
