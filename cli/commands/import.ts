import type { Command } from 'commander'
import { type ImportCall, importInto } from '../../library/import.ts'
import { openSession } from '../../library/session.ts'
import { compactionOptions } from '../../shared/policy/compaction.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { describeImport, describeProgress } from '../output/import.ts'
import { printOutcome } from '../output/outcome.ts'
import { Progress } from '../output/progress.ts'
import { addPolicyFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'

type Flags = ConnectionFlags & ImportCall & { json?: boolean }

export function addImport(program: Command): void {
  const command = program
    .command('import')
    .description('add the new files of a plain folder to a table, which is created if it does not exist')
    .argument('<source>', 'a folder of CSV, JSON, Parquet, ORC or Avro files, on this machine, s3:// or hdfs://')
    .argument('<table>', TABLE_HELP)
    .option('--format <format>', 'csv, json, parquet, orc or avro (default: by the files)')
    .option(
      '--schema <columns>',
      `as in "id bigint, tags array<string>, dt date" (default: the table's, or the files')`,
    )
    .option('--in-place', 'adopt Parquet, ORC or Avro files where they are, and copy nothing')
    .option('--location <folder>', 'for a new table in a catalog (default: by its namespace)')
    .option('--ledger-folder <folder>', "keep the record of imported files there from now on (default: the table's)")
    .option('--time-zone <zone>', 'of timestamps that state none (default: UTC)')
    .option('--dry-run', 'show the schema and the plan, and change nothing')
    .option('--json', 'print the result as JSON')
    .optionsGroup('CSV:')
    .option('--separator <character>', 'between fields, such as ; or \\t or \\001 (default: a comma)')
    .option('--quote <character>', 'around a field, or none (default: ")')
    .option('--escape <character>', 'before a quote or a separator that is part of a value')
    .option('--skip-header-lines <count>', 'at the start of each file')
    .option('--null-value <text>', 'the text that stands for null')
  const overrides = addPolicyFlags(command, { targetFileSize: compactionOptions.targetFileSize })

  withConnectionFlags(command).action(async (source: string, table: string, flags: Flags) => {
    const session = stoppable(await openSession(flags), flags)
    const progress = new Progress(`${table}: listing ${source}`)
    const report = await importInto(session, source, table, {
      ...flags,
      overrides: overrides(),
      onProgress: (state) => progress.update(() => `${table}: ${describeProgress(state)}`),
    }).finally(() => progress.stop())
    printOutcome(report, flags.json, describeImport)
  })
}
