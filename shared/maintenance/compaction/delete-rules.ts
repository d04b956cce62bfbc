// Chooses the files of a partition that are worth work because of their deletes. Pure.

import type { CompactionPolicy } from '../../policy/compaction.ts'
import type { Permissions } from './assertions.ts'
import { type Bin, cutIntoRuns, packPartition, toBin } from './bin-pack.ts'
import type { SizeTiers } from './size-tiered.ts'
import { fileHasManyDeletes, isSmall, partitionHasManyDeletes } from './thresholds.ts'

/** What the manifests say about the deletes that apply to one data file. */
export interface DeleteLoad {
  equalityFiles: number
  /** Position delete files and vectors. */
  positionFiles: number
  /** Rows deleted by those that are about this file alone. */
  knownRows: number
  /** Every delete that applies, as if each one hit. */
  possibleRows: number
  /** A key that is not the table's identifier may delete any number of rows. */
  hasWideKeys: boolean
}

export interface Loaded {
  size: number
  rows: number
  /** Absent where no delete applies. */
  load?: DeleteLoad
}

export interface PartitionDeletes {
  /** The delete files that apply to small files, or to none. Rewriting the small files frees them of these. */
  onSmallFiles: number
  onLargeFiles: number
  /** Those that apply to no file. */
  dangling: number
}

type Rules = CompactionPolicy & Permissions

function mustRewrite({ size, rows, load }: Loaded, deletes: PartitionDeletes, rules: Rules): boolean {
  if (!load) return false
  if (fileHasManyDeletes(load.equalityFiles + load.positionFiles, rules)) return true
  // Deletes that a large file still needs do not count here, or every checkpoint would start a rewrite.
  if (isSmall({ size }, rules)) return partitionHasManyDeletes(deletes.onSmallFiles, rules)
  return (
    load.knownRows >= rows * rules.deleteRatio || (!rules.mayConvert && load.equalityFiles >= rules.equalityDeleteFiles)
  )
}

function isWorthExamining({ size, rows, load }: Loaded, deletes: PartitionDeletes, rules: Rules): boolean {
  if (!load || isSmall({ size }, rules) || !partitionHasManyDeletes(deletes.onLargeFiles, rules)) return false
  return (
    load.possibleRows >= rows * rules.deleteRatio ||
    (load.equalityFiles > 0 && (rules.mayConvert || load.hasWideKeys)) ||
    (load.positionFiles > 1 && rules.mayRewriteDeletes)
  )
}

export function packWithDeletes<File extends Loaded>(
  files: File[],
  deletes: PartitionDeletes,
  rules: Rules,
  { rewriteAll, tiers }: { rewriteAll: boolean; tiers: SizeTiers<File> | undefined },
): Bin<File>[] {
  const isForced = (file: File): boolean => rewriteAll || mustRewrite(file, deletes, rules)
  const ready = files.filter((file) => !tiers?.waiting.has(file) || isForced(file))
  const bins = packPartition(ready, { ...rules, minInputFiles: (tiers ?? rules).minInputFiles }, isForced)
  const examined = new Set(files.filter((file) => isWorthExamining(file, deletes, rules)))
  if (examined.size > 0) for (const bin of bins) for (const file of bin.files) examined.delete(file)
  bins.push(...cutIntoRuns([...examined], rules).map((run) => toBin(run, 'settle', rules)))
  // Any commit in the partition drops its dangling deletes, so they need a group only where there is no other.
  const danglingAreDue = deletes.dangling > 0 && (rewriteAll || partitionHasManyDeletes(deletes.onSmallFiles, rules))
  return bins.length === 0 && danglingAreDue ? [toBin([], 'settle', rules)] : bins
}
