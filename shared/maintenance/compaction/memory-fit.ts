// Says where the stack's `memorySize` changes or prevents a rewrite.
import { UnsupportedError } from '../../base/errors.ts'
import type { LeftAlone } from '../../base/left-alone.ts'
import { size } from '../../base/quantities.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { CompactionPolicy } from '../../policy/compaction.ts'
import { loweredTo, memoryLimits } from '../../policy/memory.ts'
import type { PlanContext } from './types.ts'

const ROW_GROUP_SIZE = 'write.parquet.row-group-size-bytes'

/** Throws `UnsupportedError` if no rewrite would fit, and warns of a row group size that will not be kept. */
export function checkFit({ properties }: TableMetadata, { verify }: CompactionPolicy, memoryMb?: number): string[] {
  const { canVerifyIndependently, rowGroupBytes } = memoryLimits(memoryMb)
  if (verify === 'independent' && !canVerifyIndependently) {
    throw new UnsupportedError(
      `firn.compaction.verify is independent, which does not fit in the stack's memorySize of ${memoryMb}; raise that, or set it to full`,
    )
  }
  const wanted = size().parse(properties.get(ROW_GROUP_SIZE) ?? '') ?? 0
  return wanted > rowGroupBytes ? [`${ROW_GROUP_SIZE} ${loweredTo(rowGroupBytes, memoryMb)}`] : []
}

/** Adds the real cause to a reason that blames `page-memory-bytes`, where raising that setting would not help. */
export function namingMemorySize(skipped: LeftAlone, { pageMemoryBytes, memoryMb }: PlanContext): LeftAlone {
  const { pageMemory } = memoryLimits(memoryMb)
  if (pageMemoryBytes !== pageMemory || !skipped.reason.includes('page-memory-bytes')) return skipped
  return { ...skipped, reason: `${skipped.reason}; that setting ${loweredTo(pageMemory, memoryMb)}` }
}
