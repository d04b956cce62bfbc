import { type DeleteIndex, referencedFile } from '../../iceberg/deletes/delete-index.ts'
import { bindFilter, fileMayMatch } from '../../iceberg/filter/match.ts'
import { Content, type ContentFile, isAvro, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { DeleteLoad } from './delete-rules.ts'
import { OUTPUT_PREFIX } from './job.ts'
import { type CompactionPolicy, LAMBDA_MAX_BYTES } from './options.ts'
import { obstacleOf } from './support.ts'
import type { CompactionRequest, InputFile } from './types.ts'

/** What the planner keeps of a data file. */
export interface Candidate extends InputFile {
  /** Passes the request's filter. */
  selected: boolean
  /** Why it cannot be rewritten. */
  obstacle: string | undefined
  wasMerged: boolean
  committedMs: number
  load?: DeleteLoad
  /** Kept only with a load, to ask the index again: a list of deletes for each file would grow quadratically. */
  entry?: ManifestEntry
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
  { where, automatic, setAside = {} }: Pick<CompactionRequest, 'where' | 'automatic' | 'setAside'>,
  { maxGroupSize }: CompactionPolicy,
): (entry: ManifestEntry, index: DeleteIndex) => Candidate {
  const filter = where === undefined ? undefined : bindFilter(metadata.schema, where)
  const whyNotNow = ({ path, size }: ContentFile): string | undefined => {
    if (Object.hasOwn(setAside, path)) return setAside[path]
    const isTooLarge = automatic && size > Math.max(maxGroupSize, LAMBDA_MAX_BYTES)
    return isTooLarge ? 'it is too large for one Lambda; the command can rewrite it' : undefined
  }
  // Nearly every file has the same counts, all zero, and a list of its own would double what is kept of it.
  let lastCounts: [number, number][] = []
  const shared = (counts: [number, number][]): [number, number][] => {
    const isSame =
      counts.length === lastCounts.length &&
      counts.every(([id, count], i) => id === lastCounts[i][0] && count === lastCounts[i][1])
    if (!isSame) lastCounts = counts
    return lastCounts
  }
  return (entry, deleteIndex) => {
    const { file } = entry
    const deletes = deleteIndex.forDataFile(entry)
    const load = deletes.length > 0 ? loadOf(metadata, deletes) : undefined
    return {
      path: file.path,
      size: file.size,
      rows: file.recordCount,
      sequenceNumber: entry.dataSequenceNumber,
      nanCounts: file.nanValueCounts && shared(file.nanValueCounts.entries()),
      firstRowId: file.firstRowId,
      isAvro: isAvro(file) || undefined,
      hasEqualityDeletes: load && load.equalityFiles > 0,
      selected: !filter || fileMayMatch(filter, specOf(metadata, file.specId), file),
      obstacle: obstacleOf(metadata, file, deletes) ?? whyNotNow(file),
      wasMerged: file.path.includes(OUTPUT_PREFIX, file.path.lastIndexOf('/')),
      committedMs: metadata.snapshots.get(entry.snapshotId)?.timestampMs ?? 0,
      load,
      entry: load && entry,
    }
  }
}
