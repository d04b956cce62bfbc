import type { Command } from 'commander'
import type { Job } from '../../shared/maintenance/job.ts'
import type { CountOf, ReportOf } from '../../shared/maintenance/jobs.ts'
import type { Options } from '../../shared/policy/option.ts'
import type { Progress } from '../output/progress.ts'

/** What the command line calls a job, and how it words the job's results. */
export interface Wording<J extends Job = Job, Flags = { dryRun?: boolean }> {
  /** The command that runs the job alone. */
  command?: {
    name: string
    description: string
    /** What the progress line says at first. */
    activity: string
    /** The settings that it takes as flags. */
    options?: Options
    /** Adds its own flags. It always has the connection flags, `--dry-run` and `--json`. */
    addFlags?(command: Command): void
    /** Turns its own flags into the job's request. */
    request?(table: string, flags: Flags, progress: Progress): Partial<Parameters<J['plan']>[2]>
  }
  describe(report: ReportOf<J>): string[]
  /** Returns whether `maintain` leaves this report out of its text. */
  isQuiet?(report: ReportOf<J>): boolean
  /** How `status` and `watch` word each of the job's counts, as in "expired 3 snapshots". */
  counts: Record<CountOf<J>, [verb: string, noun: string]>
}
