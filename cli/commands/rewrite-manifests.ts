import type { Command } from 'commander'
import { openConnection } from '../../library/open.ts'
import { integer } from '../../shared/base/quantities.ts'
import { rewriteManifests } from '../../shared/maintenance/manifests/rewrite.ts'
import { manifestOptions } from '../../shared/policy/manifests.ts'
import { parseSetting } from '../../shared/policy/option.ts'
import { type ConnectionFlags, TABLE_HELP, withConnectionFlags } from '../connection.ts'
import { describeManifestRewrite } from '../output/manifests.ts'
import { printOutcome } from '../output/outcome.ts'
import { Progress } from '../output/progress.ts'
import { addPolicyFlags } from '../policy-flags.ts'
import { stoppable } from '../signals.ts'

interface Flags extends ConnectionFlags {
  rewriteAll?: boolean
  specId?: string
  branch?: string
  dryRun?: boolean
  json?: boolean
}

export function addRewriteManifests(program: Command): void {
  const command = program
    .command('rewrite-manifests')
    .description('merge small manifests, clustered by partition')
    .argument('<table>', TABLE_HELP)
    .option('--rewrite-all', 'every manifest, whatever its size')
    .option('--spec-id <id>', 'only the manifests of this partition spec')
    .option('--branch <name>', 'another branch than main')
    .option('--dry-run', 'show the plan and change nothing')
    .option('--json', 'print the result as JSON')
  const overrides = addPolicyFlags(command.optionsGroup('Policy (beats the table properties):'), manifestOptions)

  withConnectionFlags(command).action(async (table: string, flags: Flags) => {
    const { rewriteAll, branch, dryRun } = flags
    const specId = parseSetting(integer(0), '--spec-id', flags.specId)
    const ports = stoppable(await openConnection(flags), flags)
    const progress = new Progress(`${table}: rewriting manifests`)
    const request = { table, rewriteAll, specId, branch, dryRun, overrides: overrides() }
    printOutcome(
      await rewriteManifests(ports, request).finally(() => progress.stop()),
      flags.json,
      describeManifestRewrite,
    )
  })
}
