import type { CommitOutcome, TableVersion } from '../../base/catalog.ts'
import { messageOf, UnsupportedError } from '../../base/errors.ts'
import { nameOf } from '../../base/location.ts'
import type { Lease } from '../../base/lock.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { unlessMissing } from '../../base/object-store.ts'
import { type MetadataOutline, outlineOf, readOutline } from '../metadata-file.ts'
import { RejectedWriteError } from '../rejected-write.ts'
import { type MetadataFolder, type VersionFile, versionOf } from './metadata-folder.ts'

/** An attempt to put a table's next version into its slot, the file `v<N>.metadata.json`. */
export interface SlotCommit {
  store: ObjectStore
  folder: MetadataFolder
  baseLocation: string
  proposed: TableVersion
  slot: VersionFile
  bytes: Uint8Array
  soleWriter: boolean
}

/**
 * Commits a version. A free slot proves nothing, because old versions get deleted. So the base must be the newest
 * version before the put, the put must end within the lease, and then the history must run through the new file.
 */
export async function commitToSlot(commit: SlotCommit, lease: Lease): Promise<CommitOutcome> {
  const { folder, slot } = commit
  const newest = (await folder.versions()).at(-1)
  if (newest?.version !== slot.version - 1) {
    return lost(`the table is now at ${newest?.location ?? 'no version at all'}`)
  }
  const signal = lease.signal()
  if (signal.aborted) return { kind: 'lost', reason: messageOf(signal.reason) }

  let failure: unknown
  const put = await putIfAbsent(commit, signal).catch((error) => {
    failure = error
    return 'failed' as const
  })
  let outcome: CommitOutcome | undefined
  try {
    const occupant = put === 'written' ? 'ours' : await occupantOf(commit)
    if (occupant === 'rival') return lost(`${slot.location} exists`)
    outcome = await judgeByHistory(commit, occupant === 'ours')
  } catch (error) {
    outcome = { kind: 'unknown', reason: `${slot.location}: cannot check the commit (${messageOf(error)})` }
  }
  const wasRejected = failure instanceof RejectedWriteError || failure instanceof UnsupportedError
  if (outcome) return outcome
  if (wasRejected && signal.aborted) return { kind: 'lost', reason: messageOf(signal.reason) }
  if (wasRejected) throw failure
  const cause = put === 'failed' ? messageOf(failure) : `${slot.location} was there and is gone`
  return { kind: 'unknown', reason: `${cause}; the commit has not landed, but still may` }
}

export async function putIfAbsent(
  { store, slot, bytes, soleWriter }: Pick<SlotCommit, 'store' | 'slot' | 'bytes' | 'soleWriter'>,
  signal: AbortSignal,
) {
  try {
    return await store.writeIfAbsent(slot.location, bytes, signal)
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error
    if (!soleWriter) {
      throw new UnsupportedError(`${error.message}; stop all other writers and pass --sole-writer`, { cause: error })
    }
    await store.write(slot.location, bytes)
    return 'written'
  }
}

async function occupantOf({ store, slot, bytes }: SlotCommit): Promise<'ours' | 'rival' | 'none'> {
  const stored = await unlessMissing(store.read(slot.location))
  if (!stored) return 'none'
  return Buffer.compare(stored, bytes) === 0 ? 'ours' : 'rival'
}

/** Decides the outcome from the table's history. Returns undefined if it has neither the proposal nor a later one. */
async function judgeByHistory(commit: SlotCommit, slotIsOurs: boolean): Promise<CommitOutcome | undefined> {
  const { store, folder, slot } = commit
  const landed: CommitOutcome = { kind: 'landed', metadataLocation: slot.location }
  const unknown = (why: string): CommitOutcome => ({ kind: 'unknown', reason: `${slot.location}: ${why}` })
  const files = await folder.versionFiles()
  const successor = files.find(({ version }) => version > slot.version)
  if (!successor) {
    if (!slotIsOurs) return undefined
    const twin = files.find(({ version, location }) => version === slot.version && location !== slot.location)
    if (!twin) return landed
    // A writer with another codec fills another name, and believes that it won. Ours must not hide its file.
    await store.delete([slot.location])
    return unknown(`another writer wrote ${nameOf(twin.location)} at the same time`)
  }
  if (await buildsOnProposal(await readOutline(store, successor.location), commit)) return landed
  // A file in a dead slot is no part of the table, but a reader with an old hint would stop at it.
  // Between two neighbours it stays, since removing it would open a gap.
  const isStray = successor.version > slot.version + 1 || !files.some(({ version }) => version === slot.version - 1)
  if (slotIsOurs && isStray) await store.delete([slot.location])
  return unknown('other writers moved the table on during the commit, and its history does not show this version')
}

/** Tells whether a later version descends from the proposal, by the time that its metadata log gives for the slot. */
async function buildsOnProposal(later: MetadataOutline, commit: SlotCommit): Promise<boolean> {
  const { store, baseLocation, slot } = commit
  const proposed = outlineOf(commit.proposed)
  const entry = later.log.findLast(({ location }) => versionOf(location) === slot.version)
  if (!entry || entry.timestampMs !== proposed.lastUpdatedMs) return false
  // Two writers can share a millisecond, but not a snapshot.
  const kept = new Set(later.manifestLists)
  const absent = proposed.manifestLists.filter((list) => !kept.has(list))
  if (absent.length === 0) return true
  // The later version may have expired some that the proposal only carried over.
  const carried = new Set((await unlessMissing(readOutline(store, baseLocation)))?.manifestLists)
  return absent.every((list) => carried.has(list))
}

function lost(detail: string): CommitOutcome {
  return { kind: 'lost', reason: `another writer committed first: ${detail}` }
}
