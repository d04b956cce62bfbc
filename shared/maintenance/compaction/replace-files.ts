import pMap from 'p-map'
import type { ObjectStore } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import type { Change } from '../../iceberg/commit/commit-loop.ts'
import { SnapshotWriter } from '../../iceberg/commit/snapshot-writer.ts'
import { restoreFile } from '../../iceberg/manifest/stored-file.ts'
import type { ContentFile } from '../../iceberg/manifest/types.ts'
import { headOf, specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { TableUpdate } from '../../iceberg/metadata/updates.ts'
import { restoreTuple } from '../../iceberg/partition.ts'
import type { Table } from '../../iceberg/table.ts'
import { HeadReader } from './head-files.ts'
import type { CompactionJob, GroupResult } from './types.ts'
import { unneededDeletes } from './unneeded-deletes.ts'
import { groupConflict, moveConflict, tableConflict } from './validate.ts'

type BasedJob = CompactionJob & Required<Pick<CompactionJob, 'base'>>

/** What a snapshot changes, and why it leaves out the groups that it does. */
export interface Replacement {
  added: ContentFile[]
  removed: ContentFile[]
  conflicts: Map<GroupResult, string>
}

/** One `replace` snapshot: the outputs of every group that still fits, less their inputs and the deletes that go with them. */
export class ReplaceFiles implements Change {
  readonly writer: SnapshotWriter
  /** Of the attempt last staged. */
  staged: Replacement = { added: [], removed: [], conflicts: new Map() }
  readonly #job: BasedJob
  readonly #planned: TableMetadata
  readonly #groups: GroupResult[]
  readonly #head: HeadReader
  readonly #store: ObjectStore
  /** Why a group's outputs cannot be committed. */
  readonly #spoiled = new Map<GroupResult, string>()

  constructor(ports: Ports, job: BasedJob, planned: TableMetadata, groups: GroupResult[]) {
    this.#job = job
    this.#store = ports.store
    this.#planned = planned
    this.#groups = groups
    this.writer = new SnapshotWriter(ports, BigInt(job.snapshotId), job.branch)
    const places = groups.flatMap(({ specId, tuple, purpose, outputs }) => [
      { specId, tuple },
      ...(purpose === 'repartition' ? outputs.map((file) => ({ specId: file.specId, tuple: file.partition })) : []),
    ])
    const partitions = places.map(({ specId, tuple }) => ({
      specId,
      tuple: restoreTuple(specOf(planned, specId), tuple),
    }))
    const inputs = groups.flatMap(({ replaced, settled }) => [...replaced, ...settled].map(({ path }) => path))
    this.#head = new HeadReader(ports.store, partitions, new Set(inputs))
  }

  /** A commit can come so late that its outputs were taken for orphans. Call it ahead, to keep the attempts short. */
  async checkOutputs(): Promise<void> {
    const check = async ({ group, path }: { group: GroupResult; path: string }): Promise<void> => {
      if (!(await this.#store.stat(path))) this.#spoiled.set(group, `its output ${path} has been deleted`)
    }
    const outputs = this.#groups.flatMap((group) => group.outputs.map(({ path }) => ({ group, path })))
    await pMap(outputs, check, { concurrency: 16 })
  }

  isIn({ metadata }: Table): boolean {
    return metadata.snapshots.has(BigInt(this.#job.snapshotId))
  }

  onLost(): void {
    this.writer.markLost()
  }

  async stage({ metadata }: Table, timestampMs: number): Promise<TableUpdate[]> {
    const { branch, base } = this.#job
    const conflicts = new Map<GroupResult, string>()
    this.staged = { added: [], removed: [], conflicts }
    const snapshot = headOf(metadata, branch)
    const conflict = tableConflict(this.#planned, metadata, branch, base)
    if (conflict !== undefined || !snapshot) {
      for (const group of this.#groups) conflicts.set(group, conflict ?? 'the table is empty')
      return []
    }

    const head = await this.#head.read(metadata, snapshot)
    const versions = { planned: this.#planned, now: metadata, base }
    for (const group of this.#groups) {
      const reason =
        groupConflict(versions, group, head) ??
        moveConflict(versions, this.#job, group, head) ??
        this.#spoiled.get(group)
      if (reason !== undefined) conflicts.set(group, reason)
    }
    const accepted = this.#groups.filter((group) => !conflicts.has(group))
    if (accepted.length === 0) return []

    const added = accepted
      .flatMap(({ outputs }) => outputs)
      .map((output) => ({ file: restoreFile(metadata, output), dataSequenceNumber: base.sequenceNumber }))
    const inputs = accepted.flatMap(({ replaced }) => replaced.flatMap(({ path }) => head.data.get(path) ?? []))
    const removed = new Set([...inputs, ...unneededDeletes(head, accepted, added)])
    if (removed.size === 0 && added.length === 0) return []

    this.staged = { added: added.map(({ file }) => file), removed: [...removed].map(({ file }) => file), conflicts }
    const changes = { operation: 'replace' as const, added, removed: [...removed], ...head.without(removed) }
    return this.writer.stage(metadata, changes, timestampMs)
  }
}
