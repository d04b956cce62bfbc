import { type RecordedFormat, recordFormat } from '../../data/recorded-file.ts'
import { type DeleteIndex, type DeleteTarget, referencedFile } from '../../iceberg/deletes/delete-index.ts'
import { bindFilter, fileMayMatch } from '../../iceberg/filter/match.ts'
import type { MetricMap } from '../../iceberg/manifest/metric-map.ts'
import { Content, type ContentFile, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type CompactionPolicy, LAMBDA_MAX_BYTES } from '../../policy/compaction.ts'
import type { DeleteLoad } from './delete-rules.ts'
import { isOutput } from './plan-context.ts'
import { obstacleOf } from './support.ts'
import type { CompactionRequest, InputFile } from './types.ts'

/** What the planner keeps of a data file. */
export interface Candidate extends Omit<InputFile, keyof RecordedFormat> {
  recordedFormat: RecordedFormat
  /** Passes the request's filter. */
  selected: boolean
  /** Why it cannot be rewritten. */
  obstacle: string | undefined
  /** Why engines disagree on its rows. */
  dispute: string | undefined
  wasMerged: boolean
  committedMs: number
  load?: DeleteLoad
  /** Its key in the delete index, kept only where there are deletes. Lists of deletes would grow quadratically. */
  target?: DeleteTarget
}

export function asInput(file: Candidate): InputFile {
  const { path, size, rows, sequenceNumber, nanCounts, firstRowId, hasEqualityDeletes } = file
  return { path, size, rows, sequenceNumber, nanCounts, firstRowId, hasEqualityDeletes, ...file.recordedFormat }
}

/** Caches the last result of `compute`, since neighbouring files mostly agree. */
function rememberingLast<In, Out>(isSame: (a: In, b: In) => boolean, compute: (input: In) => Out): (input: In) => Out {
  let last: { input: In; output: Out } | undefined
  return (input) => {
    if (!last || !isSame(last.input, input)) last = { input, output: compute(input) }
    return last.output
  }
}

function loadOf({ schema }: TableMetadata, deletes: ManifestEntry[]): DeleteLoad {
  const load = { equalityFiles: 0, positionFiles: 0, knownRows: 0, possibleRows: 0, hasWideKeys: false }
  const identifiers = schema.identifierFieldIds
  for (const { file } of deletes) {
    load.possibleRows += file.recordCount
    if (file.content === Content.equalityDeletes) {
      load.equalityFiles++
      load.hasWideKeys ||= identifiers.length === 0 || !identifiers.every((id) => file.equalityIds?.includes(id))
    } else {
      load.positionFiles++
      if (referencedFile(file) !== undefined) load.knownRows += file.recordCount
    }
  }
  return load
}

export function describeCandidates(
  metadata: TableMetadata,
  { where, automatic, quarantined = {} }: Pick<CompactionRequest, 'where' | 'automatic' | 'quarantined'>,
  policy: CompactionPolicy,
): (entry: ManifestEntry, index: DeleteIndex) => Candidate {
  const filter = where === undefined ? undefined : bindFilter(metadata.schema, where)
  const hasQuarantined = Object.keys(quarantined).length > 0
  const whyNotNow = ({ path, size }: ContentFile): string | undefined => {
    if (hasQuarantined && Object.hasOwn(quarantined, path)) return quarantined[path]
    const isTooLarge = automatic && size > Math.max(policy.maxGroupSize, LAMBDA_MAX_BYTES)
    return isTooLarge ? 'it is too large for one Lambda; the command can rewrite it' : undefined
  }
  // Nearly every file has the same counts, all zero, and a list of its own would double what is kept of it.
  const countsOf = rememberingLast(
    (a: MetricMap<number>, b) => a.equals(b),
    (counts) => counts.entries(),
  )
  const loadUnder = rememberingLast(
    (a: ManifestEntry[], b) => a.length === b.length && a.every((each, i) => each === b[i]),
    (deletes) => loadOf(metadata, deletes),
  )
  const formatFor = rememberingLast((a, b) => a.format === b.format, recordFormat)
  const timeOf = rememberingLast(
    (a: bigint, b) => a === b,
    (id) => metadata.snapshots.get(id)?.timestampMs ?? 0,
  )
  return (entry, deleteIndex) => {
    const { file } = entry
    const target = deleteIndex.isEmpty ? undefined : deleteIndex.targetOf(entry)
    const deletes = target ? deleteIndex.forTarget(target) : []
    const load = deletes.length > 0 ? loadUnder(deletes) : undefined
    return {
      path: file.path,
      size: file.size,
      rows: file.recordCount,
      sequenceNumber: entry.dataSequenceNumber,
      nanCounts: file.nanValueCounts && countsOf(file.nanValueCounts),
      firstRowId: file.firstRowId,
      recordedFormat: formatFor(file),
      hasEqualityDeletes: load && load.equalityFiles > 0,
      selected: !filter || fileMayMatch(filter, specOf(metadata, file.specId), file),
      obstacle: obstacleOf(metadata, file, deletes, policy) ?? whyNotNow(file),
      dispute: target && deleteIndex.disputesOver(target)[0]?.reason,
      wasMerged: isOutput(file.path),
      committedMs: timeOf(entry.snapshotId),
      load,
      target: load || target?.columns.length ? target : undefined,
    }
  }
}
