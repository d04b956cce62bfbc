import { describeNothing } from '../../library/report/findings.ts'
import { plural } from '../../shared/base/quantities.ts'
import type { OrphanReport, orphansJob } from '../../shared/maintenance/orphans/remove.ts'
import { orphanOptions } from '../../shared/policy/orphans.ts'
import { deleted, deleting, remainder } from './deletion.ts'
import type { Wording } from './wording.ts'

const MAX_FILES_SHOWN = 15

function describe(report: OrphanReport): string[] {
  const { table, outcome, files, filesDeleted, filesListed, filesTooYoung } = report
  const among = `among the ${plural(filesListed, 'file')} of ${table}`
  return [
    ...(outcome === 'nothing'
      ? describeNothing(`No orphans to delete ${among}`, report.whyNothing)
      : [`${deleted(report, 'orphan')} ${among}:`]),
    ...files.slice(0, MAX_FILES_SHOWN).map((file) => `  ${file}`),
    ...(filesDeleted > MAX_FILES_SHOWN ? [`  and ${filesDeleted - MAX_FILES_SHOWN} more (--json lists them)`] : []),
    ...(filesTooYoung > 0 ? [`Unreferenced, but too young to delete: ${plural(filesTooYoung, 'file')}.`] : []),
    ...remainder(report),
  ]
}

export const orphans: Wording<typeof orphansJob> = {
  command: {
    name: 'remove-orphans',
    description: "delete old files in the table's folder that no snapshot refers to",
    options: { olderThan: { ...orphanOptions.olderThan, flag: 'older-than' }, allowRecent: orphanOptions.allowRecent },
    ...deleting,
  },
  describe,
  counts: {},
}
