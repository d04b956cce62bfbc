import type { Command } from 'commander'
import { openConnection } from '../../library/open.ts'
import { formatBytes } from '../../shared/base/quantities.ts'
import { type CompactionRun, compactTable } from '../../shared/maintenance/compaction/run.ts'
import { compactionOptions } from '../../shared/policy/compaction.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { describeCompaction } from '../output/compaction.ts'
import { EXIT_FAILURE, printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { addPolicyFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'

interface Flags extends ConnectionFlags {
  where?: string
  rewriteAll?: boolean
  branch?: string
  dryRun?: boolean
  json?: boolean
}

export function addCompact(program: Command): void {
  const command = program
    .command('compact')
    .description('merge small files and split oversized ones, in the sort order of the table')
    .argument('<table>', TABLE_HELP)
    .option('--where <filter>', `only files that may hold such rows, as in "country = 'cn'"`)
    .option('--rewrite-all', 'every file, whatever its size')
    .option('--branch <name>', 'another branch than main')
    .option('--dry-run', 'show the plan and change nothing')
    .option('--json', 'print the result as JSON')
  const overrides = addPolicyFlags(command.optionsGroup('Policy (beats the table properties):'), compactionOptions)

  withConnectionFlags(command).action(async (table: string, flags: Flags) => {
    const { where, rewriteAll, branch, dryRun } = flags
    const progress = new Progress(`${table}: reading manifests`)
    const ports = stoppable(await openConnection(flags), flags)
    const run: CompactionRun = {
      table,
      where,
      rewriteAll,
      branch,
      dryRun,
      overrides: overrides(),
      onProgress: ({ filesDone, files, bytesDone, bytes }) =>
        progress.update(
          () => `${table}: ${filesDone} of ${files} files, ${formatBytes(bytesDone)} of ${formatBytes(bytes)}`,
        ),
    }
    const report = await compactTable(ports, run).finally(() => progress.stop())
    printResult(report, flags.json, describeCompaction)
    if (['conflict', 'unknown', 'failed'].includes(report.outcome)) process.exitCode = EXIT_FAILURE
  })
}
