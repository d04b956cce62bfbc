// Sizes unattended work for functions whose memory the operator chose. `npm run bench -- small-lambda` checks the result.
import { formatBytes } from '../base/quantities.ts'
import { SMALL_RUN } from './run-limits.ts'

const MB = 1024 ** 2
/** Node and the AWS SDK. */
const IDLE_MB = 112
/** Those, and in a rewrite the transfer thread, the least buffers, and the garbage that awaits collection. */
const FIXED_MB = 384
/** A Lambda has a whole core from here on, and room for every buffer. It is the least that the stack gives by default. */
const AMPLE_MB = 1769
/** A smaller function has too little of a core to recode a gigabyte in its 15 minutes. */
const WHOLE_GROUP_MB = 1024

/** The most that one function takes on. A setting that asks for more is lowered to this. */
export interface MemoryLimits {
  /** The fraction of their usual size that downloads, uploads and caches get. */
  bufferShare: number
  /** Variables that the functions need from their start. */
  environment: Record<string, string>
  rowGroupBytes: number
  sortMemory: number
  pageMemory: number
  deleteMemory: number
  groupFiles: number
  /** The default size of a group. It bounds time and not memory, so a setting may raise it. */
  groupBytes: number
  /** `verify=independent` decodes whole row groups. */
  canVerifyIndependently: boolean
  smallRun: typeof SMALL_RUN & { metadataBytes: number }
  /** The largest table that is maintained. */
  table: { metadataBytes: number; files: number }
  tablesAtOnce: number
  manifestInputBytes: number
  /** The candidates of one call's listing, and the marks of a whole one. Further orphans wait for a later listing. */
  orphans: { candidates: number; marks: number }
}

/** Returns the limits for functions of this size. Without one, each has its default size, and no setting is lowered. */
export function memoryLimits(memoryMb = Number.POSITIVE_INFINITY): MemoryLimits {
  const spareMb = Math.max(memoryMb - FIXED_MB, 64)
  const spare = (share: number): number => Math.floor(spareMb * share) * MB
  const isAmple = memoryMb >= AMPLE_MB
  const bufferShare = isAmple ? 1 : memoryMb >= WHOLE_GROUP_MB ? 1 / 2 : 1 / 4
  const timeShare = Math.min(memoryMb / WHOLE_GROUP_MB, 1)
  // Ten times its size leaves metadata room for a commit that has to be retried. A file takes about 1.2 KB to plan.
  const tableMb = isAmple ? Number.POSITIVE_INFINITY : memoryMb - IDLE_MB
  const table = { metadataBytes: Math.floor(tableMb / 10) * MB, files: tableMb * 625 }
  return {
    bufferShare,
    // By default glibc keeps freed buffers of up to 32 MB, which can add a third to the peak. With this it returns them.
    environment: isAmple ? {} : { MALLOC_MMAP_THRESHOLD_: '65536' },
    rowGroupBytes: spare(1 / 4),
    sortMemory: spare(3 / 8),
    pageMemory: spare(1 / 2),
    deleteMemory: spare(1 / 2),
    groupFiles: spareMb * 40,
    groupBytes: Math.floor(1024 * timeShare) * MB,
    canVerifyIndependently: memoryMb >= WHOLE_GROUP_MB,
    // It holds the table's metadata while it rewrites.
    smallRun: { ...SMALL_RUN, bytes: Math.floor(SMALL_RUN.bytes * timeShare), metadataBytes: table.metadataBytes / 8 },
    table,
    tablesAtOnce: isAmple ? 4 : 1,
    manifestInputBytes: spare(1 / 4),
    orphans: { candidates: 100_000 * bufferShare, marks: 500_000 * bufferShare },
  }
}

/** Words that follow the name of a setting which the function's memory has lowered. */
export function loweredTo(bytes: number, memoryMb: number | undefined): string {
  return `is limited to ${formatBytes(bytes)} by the stack's memorySize of ${memoryMb}`
}
