// Deletes the files that only a deleted tag needed.

import pMap from 'p-map'
import { FirnError, messageOf } from '../../base/errors.ts'
import { nameOf, parentOf } from '../../base/location.ts'
import type { ObjectInfo } from '../../base/object-store.ts'
import { unlessMissing } from '../../base/object-store.ts'
import { assertKnownVersion, type DataFile, liveEntries, Manifests, ownFiles } from '../../paimon/manifests.ts'
import { isSameSnapshot, type Snapshot } from '../../paimon/snapshot.ts'
import { type PaimonTable, READS_AT_ONCE } from '../../paimon/table.ts'

const FOLDERS_OF_FILES = /^(manifest|index|statistics|bucket-(\d+|postpone))$/

export interface FreedFiles {
  filesDeleted: number
  bytesDeleted: number
  leftAlone: { file: string; reason: string }[]
  failures: { file: string; reason: string }[]
  warnings: string[]
}

export function nothingFreed(): FreedFiles {
  return { filesDeleted: 0, bytesDeleted: 0, leftAlone: [], failures: [], warnings: [] }
}

/**
 * Crosses out of `unneeded` what any snapshot, tag or changelog of any branch needs.
 * Paimon asks only the tag's two neighbours, and so can take files from a branch.
 */
async function crossOutNeeded(table: PaimonTable, unneeded: Map<string, DataFile>, goneTags: string[]): Promise<void> {
  const manifests = new Manifests(table, ({ names }) => names.some((name) => unneeded.has(name)))
  const keep = (files: { names: string[] }[]): void => {
    for (const { names } of files) for (const name of names) unneeded.delete(name)
  }
  const indexManifests = new Set<string | undefined>()
  const keepSnapshot = async (snapshot: Snapshot, followsAnother: boolean): Promise<void> => {
    assertKnownVersion(table, snapshot)
    const [base, delta] = [await manifests.list(snapshot.base), await manifests.list(snapshot.delta)]
    // What it has from the snapshot before is kept for that one.
    const data = liveEntries(await manifests.entries(followsAnother ? delta : [...base, ...delta]))
    keep([...data, ...base, ...delta, { names: ownFiles(snapshot) }])
    if (indexManifests.has(snapshot.indexManifest)) return
    indexManifests.add(snapshot.indexManifest)
    keep(await manifests.indexFiles(snapshot))
  }
  // A changelog that outlives its snapshot is read from the files that it added, unless the table writes changelog
  // files. Then its manifests went with the snapshot.
  const keepChangelog = async (changelog: Snapshot): Promise<void> => {
    const delta = (await unlessMissing(manifests.list(changelog.delta))) ?? []
    keep([...delta, ...((await unlessMissing(manifests.list(changelog.base))) ?? []), { names: ownFiles(changelog) }])
    for (const manifest of delta) {
      keep(((await unlessMissing(manifests.entries([manifest]))) ?? []).filter(({ isAdded }) => isAdded))
    }
  }

  const atOnce = { concurrency: READS_AT_ONCE }
  const keepBranch = async (branch: PaimonTable): Promise<void> => {
    // In the order in which they are made from each other, so that one made meanwhile is met later.
    const ids = await branch.ids('snapshot')
    const snapshots = await branch.readAll('snapshot', ids)
    // The newest stands for all that are committed from now on.
    if (snapshots.at(-1)?.id !== ids.at(-1) || (branch === table && ids.length === 0)) {
      throw new FirnError(`the latest snapshot of ${branch.location} has gone`)
    }
    await pMap(snapshots, (each, i) => keepSnapshot(each, snapshots[i - 1]?.id === each.id - 1), atOnce)
    await pMap(await branch.readAll('changelog', await branch.ids('changelog')), keepChangelog, atOnce)
    for (const { name, snapshot } of await branch.tags()) {
      if (branch !== table || !goneTags.includes(name)) await keepSnapshot(snapshot, false)
    }
  }
  await keepBranch(table)
  for (const branch of (await table.branches()).values()) await keepBranch(branch)
}

/** Finds the files by listing the table's folder, so that no path in a manifest can lead out of it. */
async function locate(table: PaimonTable, files: Map<string, DataFile>, report: FreedFiles): Promise<ObjectInfo[]> {
  const places = new Map<string, ObjectInfo[]>([...files.keys()].map((name) => [name, []]))
  for await (const file of table.store.list(table.location)) places.get(nameOf(file.location))?.push(file)
  return [...places].flatMap(([name, found]) => {
    const leave = (reason: string, file = found[0].location): ObjectInfo[] => {
      report.leftAlone.push({ file, reason })
      return []
    }
    const externalPath = files.get(name)?.externalPath
    if (externalPath !== undefined) return leave('it has an external path', `${parentOf(externalPath)}/${name}`)
    if (found.length > 1) return leave('the table has several files of this name')
    if (found.every(({ location }) => FOLDERS_OF_FILES.test(nameOf(parentOf(location))))) return found
    return leave('it is not where Paimon keeps its files')
  })
}

/** Warns of branches that start at the snapshot. Only a tag on main keeps Paimon's expiry from their files. */
async function branchWarnings(table: PaimonTable, snapshot: Snapshot): Promise<string[]> {
  const warnings: string[] = []
  for (const [name, branch] of await table.branches()) {
    if (!isSameSnapshot(snapshot, await branch.read('snapshot', snapshot.id))) continue
    warnings.push(`the branch "${name}" needs snapshot ${snapshot.id}; with no tag on it, Paimon can expire its files`)
  }
  return warnings
}

async function findUnneeded(table: PaimonTable, snapshot: Snapshot, goneTags: string[], report: FreedFiles) {
  report.warnings.push(...(await branchWarnings(table, snapshot)))
  if (isSameSnapshot(snapshot, await table.read('snapshot', snapshot.id))) return []
  const { data, metadata } = await new Manifests(table).contents(snapshot)
  const unneeded = new Map([...data, ...metadata].flatMap((file) => file.names.map((name) => [name, file] as const)))
  await crossOutNeeded(table, unneeded, goneTags)
  return unneeded.size === 0 ? [] : locate(table, unneeded, report)
}

/**
 * Deletes the files that only this snapshot needs. Call it once its tag is gone, so that nobody can tag or branch from
 * it meanwhile. A dry run passes `asIfGone`, the tags that it would have deleted by now.
 */
export async function freeFiles(table: PaimonTable, snapshot: Snapshot, asIfGone?: string[]): Promise<FreedFiles> {
  const report = nothingFreed()
  const files = await findUnneeded(table, snapshot, asIfGone ?? [], report).catch((error) => {
    report.warnings.push(
      `the files of snapshot ${snapshot.id} stay, for Paimon's remove_orphan_files: ${messageOf(error)}`,
    )
    return []
  })
  const failures = asIfGone || files.length === 0 ? [] : await table.store.delete(files.map((file) => file.location))
  const failed = new Set(failures.map(({ location }) => location))
  const deleted = files.filter(({ location }) => !failed.has(location))
  return {
    ...report,
    filesDeleted: deleted.length,
    bytesDeleted: deleted.reduce((sum, { size }) => sum + size, 0),
    failures: failures.map(({ location, reason }) => ({ file: location, reason })),
  }
}
