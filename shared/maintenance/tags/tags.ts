// Creates, deletes and lists manual tags.

import { FirnError, UsageError } from '../../base/errors.ts'
import { formatInstant } from '../../base/instant.ts'
import type { Ports } from '../../base/ports.ts'
import { integer } from '../../base/quantities.ts'
import { assertStillThere, snapshotAsOf, snapshotNamed } from '../../iceberg/find-snapshot.ts'
import { MAIN_BRANCH, type SnapshotRef, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { lenientProperty } from '../../iceberg/properties.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { MAX_REF_AGE } from '../../policy/expiry.ts'
import { resolveOptions } from '../../policy/option.ts'
import { tagOptions } from '../../policy/tags.ts'
import { commitOrPlan, type Outcome } from '../outcome.ts'
import { isAutomatic, keptUntil, manualTag } from './retention.ts'

export interface TagInfo {
  name: string
  snapshotId: string
  /** When its snapshot was committed. */
  committedAt: string
  /** In its data files. Absent where the snapshot's summary does not say. */
  rows?: number
  /** Whether delete files hide some of `rows`. */
  hasDeletes: boolean
  /** Absent for a tag that is kept for ever. */
  retainedUntil?: string
  automatic: boolean
}

export interface TagList {
  table: string
  /** Oldest first. */
  tags: TagInfo[]
}

export interface TagReport extends Outcome {
  table: string
  /** Absent where there was none to delete. */
  tag?: TagInfo
  warnings: string[]
}

interface TagRequest {
  table: string
  name: string
  dryRun?: boolean
}

export interface CreateTagRequest extends TagRequest {
  /** An id, a tag or a branch. By default, main. */
  snapshot?: string
  asOf?: string
  /** From now. */
  retainMs?: number
  replace?: boolean
  ifNotExists?: boolean
}

function infoOf({ snapshots, properties }: TableMetadata, name: string, ref: SnapshotRef): TagInfo {
  const snapshot = snapshots.get(ref.snapshotId)
  if (!snapshot) throw new TypeError(`the tag ${name} has no snapshot`)
  const untilMs = keptUntil(
    snapshot,
    ref.maxRefAgeMs ?? lenientProperty(properties, MAX_REF_AGE.property, MAX_REF_AGE.kind),
  )
  return {
    name,
    snapshotId: String(snapshot.id),
    committedAt: formatInstant(snapshot.timestampMs),
    rows: integer(0).parse(snapshot.summary.get('total-records') ?? ''),
    hasDeletes: Number(snapshot.summary.get('total-delete-files')) > 0,
    retainedUntil: Number.isFinite(untilMs) ? formatInstant(untilMs) : undefined,
    automatic: isAutomatic(ref),
  }
}

export async function listTags({ catalog }: Ports, table: string): Promise<TagList> {
  const { metadata } = await loadTable(catalog, table)
  const tags = [...metadata.refs].flatMap(([name, ref]) => (ref.type === 'tag' ? [infoOf(metadata, name, ref)] : []))
  const key = ({ committedAt, name }: TagInfo): string => committedAt + name
  return { table, tags: tags.sort((a, b) => (key(a) < key(b) ? -1 : 1)) }
}

function tagNamed(table: Table, name: string): SnapshotRef | undefined {
  const ref = table.metadata.refs.get(name)
  if (name === MAIN_BRANCH || ref?.type === 'branch')
    throw new FirnError(`"${name}" is a branch of ${table.name}, not a tag`)
  return ref
}

function checkName(name: string): void {
  // A JSON object cannot hold the last as a key in JavaScript.
  if (name === '' || name !== name.trim() || /\p{Cc}/u.test(name) || name === '__proto__') {
    throw new UsageError(`"${name}" cannot name a tag: give some text, with no control character or outer space`)
  }
}

export async function createTag(ports: Ports, request: CreateTagRequest): Promise<TagReport> {
  const { name, asOf } = request
  checkName(name)
  const table = await loadTable(ports.catalog, request.table)
  const nowMs = ports.clock.now()
  const taken = (): FirnError => new FirnError(`${table.name} already has a tag "${name}"; --replace moves it`)
  const existing = tagNamed(table, name)
  if (existing && request.ifNotExists) {
    return { table: table.name, outcome: 'nothing', tag: infoOf(table.metadata, name, existing), warnings: [] }
  }
  if (existing && !request.replace) throw taken()

  const snapshot =
    asOf === undefined ? snapshotNamed(table, request.snapshot ?? MAIN_BRANCH) : snapshotAsOf(table, asOf, nowMs)
  const retainMs = request.retainMs ?? resolveOptions({ ms: tagOptions.retainedMs }, table.metadata.properties, {}).ms
  const ref = manualTag(snapshot, retainMs === undefined ? undefined : nowMs + retainMs)
  let tag = infoOf(table.metadata, name, ref)
  const outcome = await commitOrPlan(ports, table, request, {
    isIn(current) {
      const found = tagNamed(current, name)
      return found?.snapshotId === ref.snapshotId && found.maxRefAgeMs === ref.maxRefAgeMs
    },
    async stage(current) {
      const conflicting = request.replace ? undefined : tagNamed(current, name)
      if (conflicting && !request.ifNotExists) throw taken()
      if (!conflicting) assertStillThere(current, snapshot)
      tag = infoOf(current.metadata, name, conflicting ?? ref)
      return conflicting ? [] : [{ action: 'set-snapshot-ref', name, ref }]
    },
  })
  return { table: table.name, ...outcome, tag, warnings: [] }
}

/** Removes a tag's name only. Expiry deletes the files that nothing else needs. */
export async function deleteTag(ports: Ports, request: TagRequest & { ifExists?: boolean }): Promise<TagReport> {
  const { name } = request
  const table = await loadTable(ports.catalog, request.table)
  const ref = tagNamed(table, name)
  if (!ref) {
    if (request.ifExists) return { table: table.name, outcome: 'nothing', warnings: [] }
    throw new FirnError(`${table.name} has no tag "${name}"; \`firn tag list\` shows its tags`)
  }
  const outcome = await commitOrPlan(ports, table, request, {
    isIn: ({ metadata }) => !metadata.refs.has(name),
    async stage(current) {
      if (tagNamed(current, name)?.snapshotId === ref.snapshotId) return [{ action: 'remove-snapshot-ref', name }]
      throw new FirnError(`${table.name}: someone has just moved the tag "${name}", so it was not deleted`)
    },
  })
  const isNewest = [...table.metadata.refs].every(([other, each]) => !isAutomatic(each) || other <= name)
  const warnings =
    isAutomatic(ref) && isNewest ? [`"${name}" is the latest automatic tag, so maintenance may make it again`] : []
  return { table: table.name, ...outcome, tag: infoOf(table.metadata, name, ref), warnings }
}
