import type { LeftAlone } from '../../base/left-alone.ts'
import type { Ports } from '../../base/ports.ts'
import { isPathBasedVersion, versionNumber } from '../../iceberg/metadata/version-files.ts'
import type { SizedFile } from '../../iceberg/references.ts'

/** What a job deleted, or in a dry run would delete. The lists are truncated, and the counts are not. */
export interface DeletionReport {
  filesDeleted: number
  bytesDeleted: number
  files: string[]
  filesLeftAlone: number
  leftAlone: LeftAlone[]
  filesFailed: number
  failures: LeftAlone[]
  /** Time ran out. The next run goes on from here. */
  unfinished: boolean
  warnings: string[]
}

export interface DeletionOptions {
  dryRun?: boolean
  /** No batch but the first begins after this time. */
  deadlineMs?: number
  onProgress?(filesDeleted: number): void
}

export const BATCH_FILES = 3000
const MAX_LISTED = 10_000

function emptyDeletionReport(): DeletionReport {
  const lists = { files: [], leftAlone: [], failures: [], warnings: [] }
  return { filesDeleted: 0, bytesDeleted: 0, filesLeftAlone: 0, filesFailed: 0, unfinished: false, ...lists }
}

/** Deletes in batches, and accounts for every file. */
export class Deleter {
  readonly report = emptyDeletionReport()
  readonly #ports: Ports
  readonly #options: DeletionOptions

  constructor(ports: Ports, options: DeletionOptions) {
    this.#ports = ports
    this.#options = options
  }

  readonly spare = (subject: string, reason: string): void => {
    if (++this.report.filesLeftAlone <= MAX_LISTED) this.report.leftAlone.push({ subject, reason })
  }

  /** Deletes the files, and returns whether all are gone. */
  async delete(files: readonly SizedFile[]): Promise<boolean> {
    const { report } = this
    const { dryRun, onProgress } = this.#options
    const failedBefore = report.filesFailed
    for (let at = 0; at < files.length; at += BATCH_FILES) {
      const batch = files.slice(at, at + BATCH_FILES)
      const failures = dryRun ? [] : await this.#ports.store.delete(batch.map(({ location }) => location))
      const reasons = new Map(failures.map(({ location, reason }) => [location, reason]))
      for (const { location, size } of batch) {
        const reason = reasons.get(location)
        if (reason === undefined) {
          report.bytesDeleted += size
          if (++report.filesDeleted <= MAX_LISTED) report.files.push(location)
        } else if (++report.filesFailed <= MAX_LISTED) report.failures.push({ subject: location, reason })
      }
      onProgress?.(report.filesDeleted)
    }
    return report.filesFailed === failedBefore
  }

  /** Deletes the files. Path-based versions go oldest first, until one fails, since they must have no gap. */
  async deleteWithVersions(files: readonly SizedFile[]): Promise<void> {
    await this.delete(files.filter(({ location }) => !isPathBasedVersion(location)))
    const versions = files.filter(({ location }) => isPathBasedVersion(location))
    versions.sort((a, b) => (versionNumber(a.location) ?? 0) - (versionNumber(b.location) ?? 0))
    for (const version of versions) if (this.mustStop() || !(await this.delete([version]))) return
  }

  /** Returns whether time has run out, and if so marks the report as unfinished. Call it only while work remains. */
  mustStop(): boolean {
    const { deadlineMs } = this.#options
    this.report.unfinished ||=
      deadlineMs !== undefined && this.report.filesDeleted > 0 && this.#ports.clock.now() > deadlineMs
    return this.report.unfinished
  }
}
