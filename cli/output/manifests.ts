import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { ManifestRewriteReport } from '../../shared/maintenance/manifests/rewrite.ts'
import { reasons } from './layout.ts'
import { describeFailedCommit } from './outcome.ts'

function headline(report: ManifestRewriteReport): string {
  const { table, outcome } = report
  if (outcome === 'nothing') return `No manifests to rewrite in ${table}.`
  const before = `${plural(report.manifestsRemoved, 'manifest')} (${formatBytes(report.bytesRemoved)})`
  if (outcome === 'planned') return `Would rewrite ${before} of ${table}, which list ${plural(report.entries, 'file')}.`
  const after = `${plural(report.manifestsAdded, 'manifest')} (${formatBytes(report.bytesAdded)})`
  return `Rewrote the manifests of ${table}: ${before} became ${after}. Snapshot ${report.snapshotId}.`
}

export function describeManifestRewrite(report: ManifestRewriteReport): string[] {
  return [...(describeFailedCommit(report) ?? [headline(report)]), ...reasons('Left alone', report.leftAlone)]
}
