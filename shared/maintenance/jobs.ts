// The one list of jobs. `maintain`, the workflow, `watch`, `status` and the commands all read it.
import { compactionJob } from './compaction/run.ts'
import { expiryJob } from './expiry/expire.ts'
import type { Job } from './job.ts'
import { manifestsJob } from './manifests/rewrite.ts'
import { orphansJob } from './orphans/remove.ts'
import { tagsJob } from './tags/automatic.ts'

/** The jobs that follow compaction, in the order in which they run. */
const HOUSEKEEPING = [
  tagsJob, // before expiry, which could remove a snapshot that is due a tag
  manifestsJob,
  expiryJob,
  orphansJob,
] as const

/** Compaction is always first: the workflow fans it out over many steps, and then runs the other jobs in one. */
export const JOBS = [compactionJob, ...HOUSEKEEPING] as const
export const HOUSEKEEPING_JOBS: readonly Job[] = HOUSEKEEPING

export type ListedJob = (typeof JOBS)[number]
export type JobName = ListedJob['name']
export type ReportOf<J extends Job> = Awaited<ReturnType<J['apply']>>
export type CountOf<J extends Job> = J extends Job ? keyof ReturnType<NonNullable<J['counts']>> : never
