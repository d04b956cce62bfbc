import type { Ports } from '../../base/ports.ts'
import { type Change, type CommitResult, commitChange } from '../../iceberg/commit/commit-loop.ts'
import { SnapshotWriter } from '../../iceberg/commit/snapshot-writer.ts'
import { DeleteIndex } from '../../iceberg/deletes/delete-index.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { restoreFile } from '../../iceberg/manifest/stored-file.ts'
import { Content, type ManifestEntry, Status } from '../../iceberg/manifest/types.ts'
import { headOf, specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { TableUpdate } from '../../iceberg/metadata/updates.ts'
import { restoreTuple } from '../../iceberg/partition.ts'
import type { Table } from '../../iceberg/table.ts'
import { totalSize } from './bin-pack.ts'
import { type HeadFiles, HeadReader } from './head-files.ts'
import { checkVersion, definitionOf } from './job.ts'
import type { CompactionCommit, CompactionJob, GroupResult } from './types.ts'
import { groupConflict, type HeadState, historyIsWhole, tableConflict } from './validate.ts'

function stateOf(metadata: TableMetadata, { entries }: HeadFiles): HeadState {
  const data = new Map<string, ManifestEntry[]>()
  const deletes: ManifestEntry[] = []
  for (const entry of [...entries.values()].flat()) {
    if (entry.file.content !== Content.data) deletes.push(entry)
    else if (!data.get(entry.file.path)?.push(entry)) data.set(entry.file.path, [entry])
  }
  return { data, deleteIndex: new DeleteIndex(metadata, deletes) }
}

/** Replaces the inputs of every group that still fits, in one `replace` snapshot. */
class ReplaceFiles implements Change {
  readonly writer: SnapshotWriter
  /** Of the attempt last staged. */
  conflicts = new Map<GroupResult, string>()
  readonly #job: Required<CompactionJob>
  readonly #planned: TableMetadata
  readonly #groups: GroupResult[]
  readonly #head: HeadReader

  constructor(ports: Ports, job: Required<CompactionJob>, planned: TableMetadata, groups: GroupResult[]) {
    this.#job = job
    this.#planned = planned
    this.#groups = groups
    this.writer = new SnapshotWriter(ports, BigInt(job.snapshotId), job.branch)
    const partitions = groups.map(({ specId, tuple }) => ({
      specId,
      tuple: restoreTuple(specOf(planned, specId), tuple),
    }))
    this.#head = new HeadReader(ports.store, partitions)
  }

  isIn({ metadata }: Table): boolean {
    return metadata.snapshots.has(BigInt(this.#job.snapshotId))
  }

  onLost(): void {
    this.writer.markLost()
  }

  async stage({ metadata }: Table, timestampMs: number): Promise<TableUpdate[]> {
    const { branch, base } = this.#job
    const snapshot = headOf(metadata, branch)
    const conflict = tableConflict(this.#planned, metadata, branch, base)
    if (conflict !== undefined || !snapshot) {
      this.conflicts = new Map(this.#groups.map((group) => [group, conflict ?? 'the table is empty']))
      return []
    }
    const head = await this.#head.read(metadata, snapshot)
    const state = stateOf(metadata, head)
    this.conflicts = new Map()
    for (const group of this.#groups) {
      const reason = groupConflict(this.#planned, base, group, state)
      if (reason !== undefined) this.conflicts.set(group, reason)
    }
    const accepted = this.#groups.filter((group) => !this.conflicts.has(group))
    if (accepted.length === 0) return []

    const removed = new Set(
      accepted.flatMap(({ replaced }) => replaced.flatMap(({ path }) => state.data.get(path) ?? [])),
    )
    const touched = new Map([...head.entries].filter(([, entries]) => entries.some((entry) => removed.has(entry))))
    const added = accepted.flatMap(({ outputs }) => outputs.map((output) => restoreFile(metadata, output)))
    const changes = {
      operation: 'replace' as const,
      added: added.map((file) => ({ file, dataSequenceNumber: base.sequenceNumber })),
      removed: [...removed],
      keptManifests: head.manifests.filter((manifest) => !touched.has(manifest)),
      replacedManifests: [...touched.keys()],
      carried: [...touched.values()].flat().filter((entry) => !removed.has(entry)),
    }
    return this.writer.stage(metadata, changes, timestampMs)
  }
}

/** The paths of the manifests that a snapshot lists, and of the files that it added or removed. */
async function pathsOfSnapshot({ store }: Ports, { metadata }: Table, id: bigint): Promise<Set<string | undefined>> {
  const snapshot = metadata.snapshots.get(id)
  const reader = new ManifestReader(store, metadata)
  const paths = new Set([snapshot?.manifestList])
  for (const manifest of await reader.manifests(snapshot)) {
    paths.add(manifest.path)
    if (manifest.addedSnapshotId !== id) continue
    for (const { status, file } of await reader.entries(manifest)) if (status !== Status.existing) paths.add(file.path)
  }
  return paths
}

function conflictsOf(
  result: CommitResult,
  change: ReplaceFiles,
  groups: GroupResult[],
  found: Set<string | undefined> | undefined,
): Map<GroupResult, string> {
  if (result.kind === 'lost') return new Map(groups.map((group) => [group, `others won every race: ${result.reason}`]))
  if (!found) return change.conflicts
  const absent = groups.filter(
    ({ outputs, replaced }) => !(outputs.length > 0 ? outputs : replaced).some(({ path }) => found.has(path)),
  )
  return new Map(absent.map((group) => [group, 'it was not part of the commit that landed']))
}

function report(outcome: CompactionCommit['outcome'], committed: GroupResult[]): CompactionCommit {
  const removed = committed.flatMap(({ replaced }) => replaced)
  const added = committed.flatMap(({ outputs }) => outputs)
  return {
    outcome,
    filesRemoved: removed.length,
    filesAdded: added.length,
    bytesRemoved: totalSize(removed),
    bytesAdded: totalSize(added),
    dropped: [],
    unusedOutputs: [],
  }
}

/**
 * Safe to replay. `runsOnce` is the caller's word that no other call has these results: only then
 * does losing every race prove that the outputs will never be committed.
 */
export async function commitCompaction(
  ports: Ports,
  job: CompactionJob,
  results: GroupResult[],
  { runsOnce = false } = {},
): Promise<CompactionCommit> {
  const planned = definitionOf(job)
  for (const result of results) checkVersion(result, `a result for ${job.table}`)
  const neverOffered = results.flatMap(({ unusedOutputs }) => unusedOutputs)
  const groups = results.filter(({ replaced }) => replaced.length > 0)
  const { base } = job
  if (!base || groups.length === 0) return { ...report('nothing', []), unusedOutputs: neverOffered }

  const change = new ReplaceFiles(ports, { ...job, base }, planned, groups)
  const result = await commitChange(ports, { name: job.table, uuid: planned.uuid }, change)
  if (result.kind === 'unknown') return { ...report('unknown', []), reason: result.reason }

  // An earlier attempt may have committed other groups than the last one would have.
  const found = result.kind === 'found' ? await pathsOfSnapshot(ports, result.table, BigInt(job.snapshotId)) : undefined
  const conflicts = conflictsOf(result, change, groups, found)
  const committed = groups.filter((group) => !conflicts.has(group))
  const isCertain = runsOnce || (result.kind !== 'lost' && historyIsWhole(result.table.metadata, base))
  const lostOutputs = isCertain ? [...conflicts.keys()].flatMap(({ outputs }) => outputs.map(({ path }) => path)) : []
  const dropped = [...conflicts].map(([group, reason]) => ({ subject: group.partition || job.table, reason }))
  return {
    ...report(committed.length > 0 ? 'committed' : 'conflict', committed),
    reason: committed.length > 0 ? undefined : dropped[0].reason,
    dropped,
    unusedOutputs: [...neverOffered, ...lostOutputs, ...change.writer.unusedFiles()].filter(
      (path) => !found?.has(path),
    ),
  }
}
