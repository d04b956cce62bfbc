import { expect, test } from 'vitest'
import { compaction } from '../../../cli/jobs/compaction.ts'
import { describeFailedCommit } from '../../../cli/output/outcome.ts'

test('a commit in doubt is reported as such, and compaction adds that a second run is safe', () => {
  const report = { table: 'db.t', outcome: 'unknown', reason: 'no reply' }
  const doubt = 'It is not known whether the commit to db.t landed: no reply.'
  expect(describeFailedCommit(report)).toEqual([doubt, 'The table is intact either way, and nothing was deleted.'])
  expect(
    compaction.describe({ ...report, snapshotIds: [], groups: [], leftAlone: [], failures: [], dropped: [] }),
  ).toEqual([doubt, 'The table is intact either way, and nothing was deleted. It is safe to run the command again.'])
})
