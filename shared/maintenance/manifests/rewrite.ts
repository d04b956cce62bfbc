import { messageOf, UsageError } from '../../base/errors.ts'
import { interruptible } from '../../base/interruption.ts'
import type { Ports } from '../../base/ports.ts'
import { type CommitResult, checkCommitSettings, commitChange } from '../../iceberg/commit/commit-loop.ts'
import { ENCRYPTED, isEncrypted } from '../../iceberg/encryption.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import type { ManifestFile } from '../../iceberg/manifest/types.ts'
import { headOf, MAIN_BRANCH } from '../../iceberg/metadata/table-metadata.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { manifestOptions } from '../../policy/manifests.ts'
import { type Layers, resolveOptions } from '../../policy/option.ts'
import { writerOptions } from '../../policy/writers.ts'
import { withSnapshotPin } from '../markers/snapshot-pin.ts'
import { type Outcome, outcomeOf } from '../outcome.ts'
import { checkChangeable } from '../preconditions/checks.ts'
import { checkOwnFiles } from '../preconditions/other-formats.ts'
import { writersAtRisk } from '../writers/waiting.ts'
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
  snapshotId?: string
  manifestsRemoved: number
  manifestsAdded: number
  bytesRemoved: number
  bytesAdded: number
  entries: number
  leftAlone: ManifestPlan['leftAlone']
  warnings: string[]
}

async function planOf(
  { store, clock }: Ports,
  { name, metadata }: Table,
  branch: string,
  choice: ManifestChoice,
): Promise<ManifestPlan & { warnings?: string[] }> {
  if (branch !== MAIN_BRANCH && metadata.refs.get(branch)?.type !== 'branch')
    throw new UsageError(`${name} has no branch "${branch}"`)
  if (choice.specId !== undefined && !metadata.specs.has(choice.specId)) {
    throw new UsageError(
      `${name} has no partition spec ${choice.specId}, only ${[...metadata.specs.keys()].join(', ')}`,
    )
  }
  if (choice.automatic && !resolveOptions(manifestOptions, metadata.properties, choice).enabled)
    return { groups: [], leftAlone: [] }
  if (isEncrypted(metadata)) return { groups: [], leftAlone: [{ subject: name, reason: ENCRYPTED }] }
  const manifests = await new ManifestReader(store, metadata).manifests(headOf(metadata, branch))
  const plan = planManifests(metadata, manifests, choice)
  if (plan.groups.length === 0) return plan
  const atRisk = writersAtRisk(
    metadata,
    branch,
    resolveOptions(writerOptions, metadata.properties, choice),
    clock.now(),
  )
  if (choice.automatic && atRisk.length > 0)
    return { groups: [], leftAlone: atRisk.map(({ reason }) => ({ subject: name, reason })) }
  return { ...plan, warnings: atRisk.map(({ warning }) => warning) }
}

/** Reads the manifest list, and no manifest. */
export async function manifestRewriteIsDue(ports: Ports, table: Table, layers: Layers): Promise<boolean> {
  return (await planOf(ports, table, MAIN_BRANCH, { ...layers, automatic: true })).groups.length > 0
}

/** Returns a warning for each file that stays. */
async function discard({ store }: Ports, locations: string[]): Promise<string[]> {
  if (locations.length === 0) return []
  const failures = await store
    .delete(locations)
    .catch((error) => [{ location: locations[0], reason: messageOf(error) }])
  return failures.map(({ location, reason }) => `the unused file ${location} is left: ${reason}`)
}

/** Safe to replay: a second run finds nothing to do. */
export async function rewriteManifests(given: Ports, request: ManifestRewriteRequest): Promise<ManifestRewriteReport> {
  const ports = interruptible(given)
  const { branch = MAIN_BRANCH } = request
  const table = await loadTable(ports.catalog, request.table)
  if (!request.automatic) await checkOwnFiles(ports.store, table)
  const { groups, leftAlone, warnings = [] } = await planOf(ports, table, branch, request)
  const report = (
    outcome: Outcome,
    inputs: ManifestFile[] = [],
    outputs: { length: number }[] = [],
  ): ManifestRewriteReport => ({
    table: table.name,
    ...outcome,
    manifestsRemoved: inputs.length,
    manifestsAdded: outputs.length,
    bytesRemoved: totalLength(inputs),
    bytesAdded: totalLength(outputs),
    entries: liveFiles(inputs),
    leftAlone,
    warnings,
  })
  if (groups.length === 0) return report({ outcome: 'nothing' })
  if (request.dryRun) return report({ outcome: 'planned' }, groups.flat())
  checkCommitSettings(table.metadata)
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
    await discard(ports, change.unusedFiles())
    throw error
  }
  // A commit that was only found afterwards may be one that was reported lost, whose files then look unused.
  const isCertain = result.kind !== 'unknown' && result.kind !== 'found'
  if (isCertain) warnings.push(...(await discard(ports, change.unusedFiles())))
  leftAlone.push(...[...change.leftAlone].map(([subject, reason]) => ({ subject, reason })))
  const outcome = outcomeOf(result)
  if (outcome.outcome !== 'committed') return report(outcome)
  const inputs = change.groups.flatMap((group) => group.inputs)
  const outputs = change.groups.flatMap((group) => group.outputs.map(({ row }) => row))
  return { ...report(outcome, inputs, outputs), snapshotId: String(change.snapshotId) }
}
