import { UnsupportedError, UsageError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { newSnapshotId } from '../../iceberg/commit/snapshot-writer.ts'
import type { DeleteIndex } from '../../iceberg/deletes/delete-index.ts'
import { bindFilter, fileMayMatch } from '../../iceberg/filter/match.ts'
import type { ManifestEntry } from '../../iceberg/manifest/types.ts'
import { formatDefinition, headOf, MAIN_BRANCH, specOf } from '../../iceberg/metadata/table-metadata.ts'
import { storeTuple } from '../../iceberg/partition.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { resolveOptions } from '../policy/option.ts'
import { propertyWarnings } from '../policy/policy.ts'
import { tableOptions } from '../policy/table-options.ts'
import { type Scan, scanSnapshot } from '../scan.ts'
import { expectedOutputs, hasGain, packPartition, toBin } from './bin-pack.ts'
import { type CompactionPolicy, compactionPolicy } from './options.ts'
import { checkTable, whyUnreadable } from './support.ts'
import type { CompactionJob, CompactionPlan, CompactionRequest, FileGroup, InputFile, LeftAlone } from './types.ts'

/** What the planner keeps of a data file. */
export interface Candidate extends InputFile {
  /** Passes the request's filter. */
  selected: boolean
  /** Why it cannot be rewritten. */
  obstacle: string | undefined
}

function describer(
  { metadata }: Table,
  where: string | undefined,
): (entry: ManifestEntry, index: DeleteIndex) => Candidate {
  const filter = where === undefined ? undefined : bindFilter(metadata.schema, where)
  return (entry, deleteIndex) => {
    const { file } = entry
    return {
      path: file.path,
      size: file.size,
      rows: file.recordCount,
      sequenceNumber: entry.dataSequenceNumber,
      nanCounts: file.nanValueCounts?.entries(),
      selected: !filter || fileMayMatch(filter, specOf(metadata, file.specId), file),
      obstacle:
        whyUnreadable(file) ?? (deleteIndex.forDataFile(entry).length > 0 ? 'delete files apply to it' : undefined),
    }
  }
}

/** The best groups that fit `max-files-to-rewrite`, the last one cut short. */
function withinLimit(groups: FileGroup[], policy: CompactionPolicy): FileGroup[] {
  let room = policy.maxFilesToRewrite
  return groups.flatMap((group) => {
    if (room === 0) return []
    const fits = group.files.length <= room
    const fitted = fits ? group : { ...group, ...toBin(group.files.slice(0, room), group.purpose, policy) }
    if (!hasGain(fitted, policy)) return []
    room -= fitted.files.length
    return [fitted]
  })
}

function chooseGroups(
  { partitions }: Scan<Candidate>,
  policy: CompactionPolicy,
  rewriteAll: boolean,
): Pick<CompactionPlan, 'groups' | 'leftAlone'> {
  const groups: FileGroup[] = []
  const leftAlone: LeftAlone[] = []
  for (const { spec, tuple, label, files } of partitions) {
    const selected = files.filter((file) => file.selected).sort((a, b) => a.sequenceNumber - b.sequenceNumber)
    const usable = selected.filter((file) => file.obstacle === undefined)
    for (const bin of packPartition(usable, policy, rewriteAll)) {
      const inputs = bin.files.map(({ selected, obstacle, ...input }) => input)
      groups.push({ partition: label, specId: spec.id, tuple: storeTuple(spec, tuple), ...bin, files: inputs })
    }
    // Only a file that would otherwise have been rewritten is worth a mention.
    const wanted = usable.length === selected.length ? [] : packPartition(selected, policy, rewriteAll)
    for (const { path, obstacle } of wanted.flatMap((bin) => bin.files)) {
      if (obstacle !== undefined) leftAlone.push({ subject: path, reason: obstacle })
    }
  }
  const gain = (group: FileGroup): number => group.files.length - expectedOutputs(group.bytes, policy)
  groups.sort((a, b) => gain(b) - gain(a) || a.bytes - b.bytes)
  return { groups: withinLimit(groups, policy), leftAlone }
}

function checkBranch({ name, metadata }: Table, branch: string): void {
  const type = metadata.refs.get(branch)?.type
  if (type === 'branch' || branch === MAIN_BRANCH) return
  const branches = [...metadata.refs].filter(([, ref]) => ref.type === 'branch').map(([each]) => each)
  const problem = type ? `"${branch}" is a tag, and a tag never changes` : `there is no branch "${branch}"`
  throw new UsageError(`${name}: ${problem}. Its branches: ${branches.join(', ') || 'none yet'}`)
}

/** `scan` is absent where the table was left alone without a look at its files. */
export async function planTable(
  { store, random }: Ports,
  table: Table,
  request: Omit<CompactionRequest, 'table'>,
): Promise<{ plan: CompactionPlan; policy: CompactionPolicy; scan?: Scan<Candidate> }> {
  const { metadata } = table
  const branch = request.branch ?? MAIN_BRANCH
  checkBranch(table, branch)
  const policy = compactionPolicy(metadata.properties, request)
  const describe = describer(table, request.where)
  const head = headOf(metadata, branch)
  const job: CompactionJob = {
    version: 1,
    table: table.name,
    branch,
    snapshotId: String(newSnapshotId(random)),
    base: head && { snapshotId: String(head.id), sequenceNumber: head.sequenceNumber },
    definition: formatDefinition(metadata),
    verify: policy.verify,
  }
  const warnings = propertyWarnings(metadata.properties)
  try {
    if (request.automatic && !(policy.enabled && resolveOptions(tableOptions, metadata.properties, request).enabled)) {
      throw new UnsupportedError('automatic compaction is turned off')
    }
    checkTable(metadata)
    const scan = await scanSnapshot(store, metadata, head, describe)
    return { plan: { job, warnings, ...chooseGroups(scan, policy, request.rewriteAll ?? false) }, policy, scan }
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error
    return { plan: { job, warnings, groups: [], leftAlone: [{ subject: table.name, reason: error.message }] }, policy }
  }
}

/** Reads manifests, and changes nothing. */
export async function planCompaction(ports: Ports, request: CompactionRequest): Promise<CompactionPlan> {
  return (await planTable(ports, await loadTable(ports.catalog, request.table), request)).plan
}
