import { UsageError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { type CommitResult, commitChange } from '../../iceberg/commit/commit-loop.ts'
import { ENCRYPTED, isEncrypted } from '../../iceberg/encryption.ts'
import { listedFiles } from '../../iceberg/manifest/cut-short.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import type { ManifestFile } from '../../iceberg/manifest/types.ts'
import type { NewManifest } from '../../iceberg/manifest/writer.ts'
import { headOf, MAIN_BRANCH } from '../../iceberg/metadata/table-metadata.ts'
import type { Table } from '../../iceberg/table.ts'
import { manifestOptions } from '../../policy/manifests.ts'
import { resolveOptions } from '../../policy/option.ts'
import { writerOptions } from '../../policy/writers.ts'
import { discard } from '../cleanup/discard.ts'
import { defineJob, runJob } from '../job.ts'
import { withSnapshotPin } from '../markers/snapshot-pin.ts'
import { type Outcome, outcomeOf } from '../outcome.ts'
import { checkChangeable } from '../preconditions/checks.ts'
import { checkOwnFiles } from '../preconditions/other-formats.ts'
import { switchedOff, type WhyNothing } from '../why-nothing.ts'
import { writersAtRisk } from '../writers/waiting.ts'
import { whyNoManifests } from './explain.ts'
import { liveFiles, type ManifestChoice, type ManifestPlan, planManifests, totalLength } from './plan.ts'
import { ReplaceManifests } from './replace-manifests.ts'

export interface ManifestRewriteRequest extends ManifestChoice {
  table: string
  branch?: string
  dryRun?: boolean
}

/** What `firn rewrite-manifests --json` prints. A dry run has the figures of the inputs alone. */
export interface ManifestRewriteReport extends Outcome {
  table: string
  /** Present where the outcome is `nothing`. */
  whyNothing?: WhyNothing
  snapshotId?: string
  manifestsRemoved: number
  manifestsAdded: number
  bytesRemoved: number
  bytesAdded: number
  entries: number
  leftAlone: ManifestPlan['leftAlone']
  warnings: string[]
}

type Plan = ManifestPlan & { warnings?: string[]; whyNothing?: WhyNothing }

const whyOff = switchedOff(manifestOptions.enabled, 'rewrite-manifests')

/** Plans from the manifest list, and reads no manifest. */
async function plan({ store, clock }: Ports, table: Table, choice: ManifestRewriteRequest): Promise<Plan> {
  const { name, metadata } = table
  const { branch = MAIN_BRANCH } = choice
  if (!choice.automatic) await checkOwnFiles(store, table)
  if (branch !== MAIN_BRANCH && metadata.refs.get(branch)?.type !== 'branch')
    throw new UsageError(`${name} has no branch "${branch}"`)
  if (choice.specId !== undefined && !metadata.specs.has(choice.specId)) {
    throw new UsageError(
      `${name} has no partition spec ${choice.specId}, only ${[...metadata.specs.keys()].join(', ')}`,
    )
  }
  const off = choice.automatic && whyOff(table, choice)
  if (off) return { groups: [], leftAlone: [], whyNothing: off }
  if (isEncrypted(metadata)) return { groups: [], leftAlone: [{ subject: name, reason: ENCRYPTED }] }
  const manifests = await new ManifestReader(store, metadata).manifests(headOf(metadata, branch))
  const planned = planManifests(metadata, manifests, choice)
  if (planned.groups.length === 0) return { ...planned, whyNothing: whyNoManifests(metadata, manifests, choice) }
  const writers = resolveOptions(writerOptions, metadata.properties, choice)
  const atRisk = writersAtRisk(metadata, branch, writers, clock.now())
  if (choice.automatic && atRisk.length > 0)
    return { groups: [], leftAlone: atRisk.map(({ reason }) => ({ subject: name, reason })) }
  return { ...planned, warnings: atRisk.map(({ warning }) => warning) }
}

async function apply(
  ports: Ports,
  table: Table,
  { groups, leftAlone, warnings = [], whyNothing }: Plan,
  request: ManifestRewriteRequest,
): Promise<ManifestRewriteReport> {
  const { branch = MAIN_BRANCH } = request
  const report = (
    outcome: Outcome,
    inputs: ManifestFile[] = [],
    outputs: NewManifest['row'][] = [],
  ): ManifestRewriteReport => ({
    table: table.name,
    ...outcome,
    ...(outcome.outcome === 'nothing' && {
      whyNothing: whyNothing ?? {
        cause: 'left-alone',
        reason: leftAlone[0]?.reason ?? 'others have rewritten them meanwhile',
      },
    }),
    manifestsRemoved: inputs.length,
    manifestsAdded: outputs.length,
    bytesRemoved: totalLength(inputs),
    bytesAdded: totalLength(outputs),
    entries: outputs.length > 0 ? liveFiles(outputs) : listedFiles(inputs),
    leftAlone,
    warnings,
  })
  if (groups.length === 0) return report({ outcome: 'nothing' })
  if (request.dryRun) return report({ outcome: 'planned' }, groups.flat())
  await checkChangeable(ports, table)

  const change = new ReplaceManifests(ports, branch, request)
  let result: CommitResult
  try {
    result = await withSnapshotPin(ports, table, branch, async () => {
      await change.rewrite(table.metadata, groups)
      return commitChange(ports, { name: table.name, uuid: table.metadata.uuid }, change)
    })
  } catch (error) {
    // The commit loop throws only where no attempt can have landed.
    change.onLost()
    await discard(ports.store, change.unusedFiles())
    throw error
  }
  // A commit that was only found afterwards may be one that was reported lost, whose files then look unused.
  const isCertain = result.kind !== 'unknown' && result.kind !== 'found'
  if (isCertain) warnings.push(...(await discard(ports.store, change.unusedFiles())))
  leftAlone.push(...[...change.leftAlone].map(([subject, reason]) => ({ subject, reason })))
  const outcome = outcomeOf(result)
  if (outcome.outcome !== 'committed') return report(outcome)
  const inputs = change.groups.flatMap((group) => group.inputs)
  const outputs = change.groups.flatMap((group) => group.outputs.map(({ row }) => row))
  return { ...report(outcome, inputs, outputs), snapshotId: String(change.snapshotId) }
}

export const manifestsJob = defineJob({
  name: 'manifests',
  whyOff,
  plan,
  isDue: ({ groups }) => groups.length > 0,
  apply,
  counts: ({ manifestsRemoved }) => ({ manifestsRemoved }),
})

export const rewriteManifests = (ports: Ports, request: ManifestRewriteRequest) => runJob(manifestsJob, ports, request)
