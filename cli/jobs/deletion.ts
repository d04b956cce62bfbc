// Wording that the jobs that delete files share.
import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { DeletionReport } from '../../shared/maintenance/cleanup/deleter.ts'
import { reasons } from '../output/layout.ts'
import type { Progress } from '../output/progress.ts'

export const deleting = {
  activity: 'finding the files that are in use',
  request: (table: string, { dryRun }: { dryRun?: boolean }, progress: Progress) => ({
    onProgress: (files: number) =>
      progress.update(`${table}: ${plural(files, 'file')} ${dryRun ? 'found' : 'deleted'}`),
  }),
}

export function deleted(
  { outcome, filesDeleted, bytesDeleted }: DeletionReport & { outcome: string },
  noun: string,
): string {
  return `${outcome === 'planned' ? 'Would delete' : 'Deleted'} ${plural(filesDeleted, noun)} (${formatBytes(bytesDeleted)})`
}

export function remainder({ filesFailed, failures, leftAlone }: DeletionReport): string[] {
  return [
    ...(filesFailed > 0 ? [`${plural(filesFailed, 'file')} could not be deleted. The next run tries again.`] : []),
    ...reasons('Failed', failures),
    ...reasons('Left alone', leftAlone),
  ]
}
