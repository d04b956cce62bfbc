import { type Command, Option as Flag } from 'commander'
import { openConnection } from '../../library/open.ts'
import { duration } from '../../shared/base/quantities.ts'
import { createPaimonTag, deletePaimonTag, listPaimonTags } from '../../shared/maintenance/paimon/tags.ts'
import { createTag, deleteTag, listTags } from '../../shared/maintenance/tags/tags.ts'
import { parseSetting } from '../../shared/policy/option.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { printOutcome } from '../output/outcome.ts'
import { printResult } from '../output/print.ts'
import { describeCreatedTag, describeDeletedTag, describeTagList } from '../output/tags.ts'
import { openPaimon, printTagChange } from '../paimon/commands.ts'
import * as paimonOutput from '../paimon/output.ts'
import { stoppable } from '../signals.ts'

interface Flags extends ConnectionFlags {
  dryRun?: boolean
  json?: boolean
}

interface CreateFlags extends Flags {
  snapshot?: string
  asOf?: string
  retain?: string
  replace?: boolean
  ifNotExists?: boolean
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
  withConnectionFlags(command).action(async (table: string, name: string, flags: CreateFlags) => {
    const { snapshot, asOf, replace, ifNotExists, dryRun } = flags
    const retainMs = parseSetting(duration(1), '--retain', flags.retain)
    const request = { table, name, snapshot, asOf, retainMs, replace, ifNotExists, dryRun }
    const ports = await openConnection(flags)
    const paimon = await openPaimon(ports, flags, table)
    if (paimon)
      printTagChange(await createPaimonTag(paimon, ports.clock, request), flags.json, paimonOutput.describeCreatedTag)
    else printOutcome(await createTag(stoppable(ports, flags), request), flags.json, describeCreatedTag)
  })
}

function addDelete(tag: Command): void {
  const command = changeOfTag(
    tag,
    'delete',
    'remove a tag, so that its snapshot can expire; on a Paimon table, free the files that only it held',
  ).option('--if-exists', 'succeed if there is no such tag')
  withConnectionFlags(command).action(async (table: string, name: string, flags: Flags & { ifExists?: boolean }) => {
    const request = { table, name, ifExists: flags.ifExists, dryRun: flags.dryRun }
    const ports = await openConnection(flags)
    const paimon = await openPaimon(ports, flags, table)
    if (paimon) printTagChange(await deletePaimonTag(paimon, request), flags.json, paimonOutput.describeDeletedTag)
    else printOutcome(await deleteTag(stoppable(ports, flags), request), flags.json, describeDeletedTag)
  })
}

function addList(tag: Command): void {
  const command = tag
    .command('list')
    .description("show each tag's snapshot, time, rows and retention")
    .argument('<table>', TABLE_HELP)
    .option('--json', 'print the result as JSON')
  withConnectionFlags(command).action(async (table: string, flags: Flags) => {
    const ports = await openConnection(flags)
    const paimon = await openPaimon(ports, flags, table)
    if (paimon) printResult(await listPaimonTags(paimon), flags.json, paimonOutput.describeTagList)
    else printResult(await listTags(ports, table), flags.json, describeTagList)
  })
}

export function addTag(program: Command): void {
  const tag = program.command('tag').description('create, delete and list tags')
  for (const add of [addCreate, addDelete, addList]) add(tag)
}
