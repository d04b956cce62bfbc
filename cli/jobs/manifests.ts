import { describeNothing } from '../../library/report/findings.ts'
import { formatBytes, integer, plural } from '../../shared/base/quantities.ts'
import type { ManifestRewriteReport, manifestsJob } from '../../shared/maintenance/manifests/rewrite.ts'
import { manifestOptions } from '../../shared/policy/manifests.ts'
import { parseSetting } from '../../shared/policy/option.ts'
import { reasons } from '../output/layout.ts'
import { describeFailedCommit } from '../output/outcome.ts'
import type { Wording } from './wording.ts'

function headline(report: ManifestRewriteReport): string[] {
  const { table, outcome } = report
  if (outcome === 'nothing') return describeNothing(`No manifests to rewrite in ${table}`, report.whyNothing)
  const before = `${plural(report.manifestsRemoved, 'manifest')} (${formatBytes(report.bytesRemoved)})`
  if (outcome === 'planned')
    return [`Would rewrite ${before} of ${table}, which list ${plural(report.entries, 'file')}.`]
  const after = `${plural(report.manifestsAdded, 'manifest')} (${formatBytes(report.bytesAdded)})`
  return [`Rewrote the manifests of ${table}: ${before} became ${after}. Snapshot ${report.snapshotId}.`]
}

export const manifests: Wording<typeof manifestsJob, { rewriteAll?: boolean; specId?: string; branch?: string }> = {
  command: {
    name: 'rewrite-manifests',
    description: 'merge small manifests, clustered by partition',
    activity: 'rewriting manifests',
    options: manifestOptions,
    addFlags: (command) =>
      command
        .option('--rewrite-all', 'every manifest, whatever its size')
        .option('--spec-id <id>', 'only the manifests of this partition spec')
        .option('--branch <name>', 'another branch than main'),
    request: (_table, { rewriteAll, branch, specId }) => ({
      rewriteAll,
      branch,
      specId: parseSetting(integer(0), '--spec-id', specId),
    }),
  },
  describe: (report) => [
    ...(describeFailedCommit(report) ?? headline(report)),
    ...reasons('Left alone', report.leftAlone),
  ],
  isQuiet: ({ outcome, leftAlone }) => outcome === 'nothing' && leftAlone.length === 0,
  counts: { manifestsRemoved: ['merged', 'manifest'] },
}
