import { describeNothing } from '../../library/report/findings.ts'
import { plural } from '../../shared/base/quantities.ts'
import type { ExpiryReport, expiryJob } from '../../shared/maintenance/expiry/expire.ts'
import { expiryOptions } from '../../shared/policy/expiry.ts'
import { columns } from '../output/layout.ts'
import { describeFailedCommit } from '../output/outcome.ts'
import { deleted, deleting, remainder } from './deletion.ts'
import type { Wording } from './wording.ts'

function describe(report: ExpiryReport): string[] {
  const { table, outcome, snapshotIds, refsRemoved, kept } = report
  if (outcome === 'conflict' || outcome === 'unknown') return describeFailedCommit({ ...report, outcome }) ?? []
  const [expire, remove] = outcome === 'planned' ? ['Would expire', 'Would remove'] : ['Expired', 'Removed']
  const rows = kept.toSorted((a, b) => b.snapshots - a.snapshots).map(({ reason, snapshots }) => [reason, snapshots])
  return [
    ...(outcome === 'nothing'
      ? describeNothing(`Nothing to expire in ${table}`, report.whyNothing)
      : [
          `${expire} ${plural(snapshotIds.length, 'snapshot')} of ${table}, from before ${report.olderThan}. ${deleted(report, 'file')}.`,
        ]),
    ...(refsRemoved.length > 0 ? [`${remove} for their age: ${refsRemoved.join(', ')}.`] : []),
    ...(rows.length > 0 ? columns(['kept by', 'snapshots'], rows) : []),
    ...remainder(report),
  ]
}

const { enabled, ...options } = expiryOptions

export const expiry: Wording<typeof expiryJob> = {
  command: {
    name: 'expire',
    description: 'remove old snapshots, and delete the files that only they need',
    options,
    ...deleting,
  },
  describe,
  counts: { snapshotsExpired: ['expired', 'snapshot'], refsRemoved: ['removed', 'ref'] },
}
