import type { LeftAlone } from '../../base/left-alone.ts'
import { describeDelete } from '../../data/deletes/delete-file.ts'
import { claimOfData, claimOfDeletes, type KeyClaim } from '../../data/deletes/key-claims.ts'
import type { DeleteIndex } from '../../iceberg/deletes/delete-index.ts'
import type { ManifestEntry } from '../../iceberg/manifest/types.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { storeTuple } from '../../iceberg/partition.ts'
import type { Scan, ScannedPartition } from '../../iceberg/scan.ts'
import type { CompactionPolicy } from '../../policy/compaction.ts'
import { permissionsOf, whyEqualityDeletesStay } from './assertions.ts'
import { type Bin, cutIntoRuns, expectedOutputs, hasGain, toBin } from './bin-pack.ts'
import { asInput, type Candidate } from './candidates.ts'
import { packWithDeletes } from './delete-rules.ts'
import { whyRowsStay } from './repartition.ts'
import { sizeTiers } from './size-tiered.ts'
import { isSmall, partitionHasManyDeletes } from './thresholds.ts'
import type { CompactionPlan, CompactionRequest, FileGroup } from './types.ts'

type Partition = ScannedPartition<Candidate>
type Placed = Bin<Candidate> & { partition: Partition }

function deletesOn(files: Candidate[], index: DeleteIndex): Set<ManifestEntry> {
  const deletes = new Set<ManifestEntry>()
  for (const { target } of files) if (target) for (const each of index.forTarget(target)) deletes.add(each)
  return deletes
}

/** Returns the best bins that fit `max-files-to-rewrite`, cutting the last one short. */
function withinLimit(bins: Placed[], policy: CompactionPolicy): Placed[] {
  let room = policy.maxFilesToRewrite
  return bins.flatMap((bin) => {
    if (room === 0) return []
    const fitted = bin.files.length <= room ? bin : { ...bin, ...toBin(bin.files.slice(0, room), bin.purpose, policy) }
    if (!hasGain(fitted, policy)) return []
    room -= fitted.files.length
    return [fitted]
  })
}

function claimsOf(metadata: TableMetadata, files: Candidate[], index: DeleteIndex): KeyClaim[] {
  const claims: KeyClaim[] = []
  const deletes = new Set<ManifestEntry>()
  for (const { target, wasMerged } of files) {
    const ruledOut = target ? index.ruledOutFor(target) : []
    for (const each of ruledOut) deletes.add(each)
    if (target && ruledOut.length > 0 && !wasMerged) claims.push(claimOfData(target))
  }
  return claims.concat([...deletes].map((each) => claimOfDeletes(metadata, each)))
}

function toGroup(metadata: TableMetadata, { partition, files, ...bin }: Placed, index: DeleteIndex): FileGroup {
  return {
    partition: partition.label,
    specId: partition.spec.id,
    tuple: storeTuple(partition.spec, partition.tuple),
    ...bin,
    files: files.map(asInput),
    deletes: [...deletesOn(files, index)].map(describeDelete),
    claims: claimsOf(metadata, files, index),
  }
}

/** Chooses each partition's groups, and orders them by how many files they eliminate. */
export function chooseGroups(
  metadata: TableMetadata,
  { partitions, deleteIndex }: Scan<Candidate>,
  policy: CompactionPolicy,
  { table, where, rewriteAll = false, automatic, nowMs }: CompactionRequest & { nowMs: number },
): Pick<CompactionPlan, 'groups' | 'leftAlone'> {
  const rules = { ...policy, ...permissionsOf(metadata) }
  // A delete file for the whole table lies in one partition and may be needed in any other.
  const needed = new Set<ManifestEntry>()
  const counts = partitions.map(({ files }) =>
    [true, false].map((small) => {
      const some = files.filter((file) => isSmall(file, policy) === small)
      const deletes = deletesOn(some, deleteIndex)
      for (const each of deletes) needed.add(each)
      return deletes.size
    }),
  )

  const bins: Placed[] = []
  const leftAlone: LeftAlone[] = []
  const allDeletes = policy.repartition ? partitions.flatMap(({ deletes }) => deletes) : []
  const whyNoMove = policy.repartition && whyRowsStay(metadata, allDeletes, policy.oldSpecWritersStopped)
  const unmovedSpecs = new Set<number>()
  for (const [i, partition] of partitions.entries()) {
    const selected = partition.files.filter((file) => file.selected).sort((a, b) => a.sequenceNumber - b.sequenceNumber)
    if (where !== undefined && selected.length === 0) continue
    const dispute = partition.dispute ?? partition.files.find((file) => file.dispute)?.dispute
    if (dispute !== undefined) {
      leftAlone.push({ subject: partition.label || table, reason: dispute })
      continue
    }
    const dangling = partition.deletes.filter((each) => !needed.has(each)).length
    const deletes = { dangling, onSmallFiles: counts[i][0] + dangling, onLargeFiles: counts[i][1] }
    const isToMove = policy.repartition && partition.spec.id !== metadata.defaultSpecId && selected.length > 0
    if (isToMove && whyNoMove) unmovedSpecs.add(partition.spec.id)
    const pack = (files: Candidate[]): Bin<Candidate>[] =>
      isToMove && !whyNoMove
        ? cutIntoRuns(files, policy).map((run) => toBin(run, 'repartition', policy))
        : packWithDeletes(files, deletes, rules, {
            rewriteAll,
            tiers: automatic ? sizeTiers(files, rules, nowMs) : undefined,
          })
    const usable = selected.filter((file) => file.obstacle === undefined)
    const packed = pack(usable)
    for (const bin of packed) bins.push({ ...bin, partition })

    // Only a file that would otherwise have been worked on is worth a mention.
    const pinsDeletes = (file: Candidate): boolean =>
      file.hasEqualityDeletes === true && !isSmall(file, policy) && partitionHasManyDeletes(deletes.onLargeFiles, rules)
    const isNotable = (file: Candidate): boolean => file.obstacle !== undefined || pinsDeletes(file)
    const ifAllUsable = usable.length === selected.length ? packed : pack(selected)
    const wanted = new Set(ifAllUsable.flatMap((bin) => bin.files.filter(isNotable)))
    for (const file of selected.filter(isNotable)) {
      const reason = wanted.has(file)
        ? file.obstacle
        : pinsDeletes(file) && (file.obstacle ?? whyEqualityDeletesStay(rules))
      if (reason) leftAlone.push({ subject: file.path, reason })
    }
  }
  for (const id of unmovedSpecs) if (whyNoMove) leftAlone.push({ subject: `partition spec ${id}`, reason: whyNoMove })

  const mostDeletes = (files: Candidate[]): number =>
    files.reduce((most, { load }) => Math.max(most, load ? load.equalityFiles + load.positionFiles : 0), 0)
  const gains = new Map(
    bins.map((bin) => [bin, bin.files.length - expectedOutputs(bin.bytes, policy) + mostDeletes(bin.files)]),
  )
  bins.sort((a, b) => (gains.get(b) ?? 0) - (gains.get(a) ?? 0) || a.bytes - b.bytes)
  return { groups: withinLimit(bins, policy).map((bin) => toGroup(metadata, bin, deleteIndex)), leftAlone }
}
