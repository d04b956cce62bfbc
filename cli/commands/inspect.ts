import type { Command } from 'commander'
import { compactionOptions } from '../../shared/maintenance/compaction/options.ts'
import { inspectTable } from '../../shared/maintenance/inspect/inspect.ts'
import { type ConnectionFlags, connect, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { describeInspection } from '../output/inspection.ts'
import { printResult } from '../output/print.ts'
import { Progress } from '../output/progress.ts'
import { addPolicyFlags } from '../policy-flags.ts'

export function addInspect(program: Command): void {
  const command = program
    .command('inspect')
    .description("show a table's files, and what compaction would do")
    .argument('<table>', TABLE_HELP)
    .option('--branch <name>', 'another branch than main')
    .option('--json', 'print the result as JSON')
  const { targetFileSize, minFileSize, maxFileSize, minInputFiles } = compactionOptions
  const overrides = addPolicyFlags(command.optionsGroup('Policy (beats the table properties):'), {
    targetFileSize,
    minFileSize,
    maxFileSize,
    minInputFiles,
  })

  withConnectionFlags(command).action(
    async (table: string, flags: ConnectionFlags & { branch?: string; json?: boolean }) => {
      const ports = await connect(flags)
      const progress = new Progress(`${table}: reading manifests`)
      const request = { table, branch: flags.branch, overrides: overrides() }
      printResult(await inspectTable(ports, request).finally(() => progress.stop()), flags.json, describeInspection)
    },
  )
}
