import { type Command, Option as Flag } from 'commander'
import { createTagOn, deleteTagOn, listTagsOf } from '../../library/history.ts'
import { openSession } from '../../library/session.ts'
import type { CreateTagOptions, DeleteTagOptions } from '../../library/types.ts'
import type { PaimonTagReport } from '../../shared/maintenance/paimon/tags.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { printOutcome } from '../output/outcome.ts'
import { EXIT_FAILURE, printResult } from '../output/print.ts'
import { describeCreatedTag, describeDeletedTag, describeTagList } from '../output/tags.ts'
import * as paimonOutput from '../paimon/output.ts'
import { stoppableUnlessPaimon } from '../signals.ts'

type Flags = ConnectionFlags & { json?: boolean }

function printPaimonChange(report: PaimonTagReport, { json }: Flags, describe: (report: PaimonTagReport) => string[]) {
  printResult(report, json, describe)
  if (report.failures.length > 0) process.exitCode = EXIT_FAILURE
}

function changeOfTag(tag: Command, verb: string, description: string): Command {
  return tag
    .command(verb)
    .description(description)
    .argument('<table>', TABLE_HELP)
    .argument('<name>', "the tag's name")
    .option('--dry-run', 'show the tag and change nothing')
    .option('--json', 'print the result as JSON')
}

function addCreate(tag: Command): void {
  const command = changeOfTag(tag, 'create', 'name a snapshot, by default the current one, and keep it from expiry')
    .option('--snapshot <id>', 'a snapshot id, or a tag or branch for its snapshot')
    .addOption(
      new Flag('--as-of <time>', 'the table as it was at an ISO time, or that long ago (5m, 3d)').conflicts('snapshot'),
    )
    .option(
      '--retain <duration>',
      'how long from now to keep the tag (default: tag.default-time-retained, else for ever)',
    )
    .option('--replace', 'move the tag if it exists')
    .addOption(new Flag('--if-not-exists', 'leave the tag as it is if it exists').conflicts('replace'))
  withConnectionFlags(command).action(async (table: string, name: string, flags: Flags & CreateTagOptions) => {
    const session = await stoppableUnlessPaimon(await openSession(flags), table, flags)
    const report = await createTagOn(session, table, name, flags)
    if ('format' in report) printPaimonChange(report, flags, paimonOutput.describeCreatedTag)
    else printOutcome(report, flags.json, describeCreatedTag)
  })
}

function addDelete(tag: Command): void {
  const command = changeOfTag(
    tag,
    'delete',
    'remove a tag, so that its snapshot can expire; on a Paimon table, free the files that only it held',
  ).option('--if-exists', 'succeed if there is no such tag')
  withConnectionFlags(command).action(async (table: string, name: string, flags: Flags & DeleteTagOptions) => {
    const session = await stoppableUnlessPaimon(await openSession(flags), table, flags)
    const report = await deleteTagOn(session, table, name, flags)
    if ('format' in report) printPaimonChange(report, flags, paimonOutput.describeDeletedTag)
    else printOutcome(report, flags.json, describeDeletedTag)
  })
}

function addList(tag: Command): void {
  const command = tag
    .command('list')
    .description("show each tag's snapshot, time, rows and retention")
    .argument('<table>', TABLE_HELP)
    .option('--json', 'print the result as JSON')
  withConnectionFlags(command).action(async (table: string, flags: Flags) => {
    const list = await listTagsOf(await openSession(flags), table)
    if ('format' in list) printResult(list, flags.json, paimonOutput.describeTagList)
    else printResult(list, flags.json, describeTagList)
  })
}

export function addTag(program: Command): void {
  const tag = program.command('tag').description('create, delete and list tags')
  for (const add of [addCreate, addDelete, addList]) add(tag)
}
