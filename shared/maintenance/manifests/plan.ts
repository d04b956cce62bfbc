import type { LeftAlone } from '../../base/left-alone.ts'
import { isEncrypted } from '../../iceberg/encryption.ts'
import { listedFiles } from '../../iceberg/manifest/cut-short.ts'
import { ManifestContent, type ManifestFile, mayHaveLiveFiles } from '../../iceberg/manifest/types.ts'
import { manifestTargetSize } from '../../iceberg/manifest/writer.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { whyUnwritable } from '../../iceberg/partition.ts'
import { manifestPolicy } from '../../policy/manifests.ts'
import type { Layers } from '../../policy/option.ts'

/** The most entries in a manifest. Those that compress well would fill the memory before they fill one. */
export const ENOUGH_ENTRIES = 50_000
/** Comes before the number of each manifest that a rewrite makes. Some stores take only names of Java's form. */
export const CLUSTERED = '-m00'
/** With the name that firn 0.1 gave them. */
const CLUSTERED_NAME = /-(m00|clustered-m)\d+\.avro$/

export interface ManifestChoice extends Layers {
  /** Follows `firn.manifests.enabled` and the higher threshold. */
  automatic?: boolean
  rewriteAll?: boolean
  specId?: number
}

export interface ManifestPlan {
  /** Each has one partition spec, and data or deletes. */
  groups: ManifestFile[][]
  leftAlone: LeftAlone[]
}

export function totalLength(manifests: { length: number }[]): number {
  return manifests.reduce((sum, { length }) => sum + length, 0)
}

/** Counts the live files of manifests that firn wrote. */
export function liveFiles(manifests: Pick<ManifestFile, 'addedFiles' | 'existingFiles'>[]): number {
  return manifests.reduce((sum, { addedFiles = 0, existingFiles = 0 }) => sum + addedFiles + existingFiles, 0)
}

function whyUnsupported(metadata: TableMetadata, manifests: ManifestFile[]): string | undefined {
  if (isEncrypted(metadata) || manifests.some(({ keyMetadata }) => keyMetadata)) return 'they are encrypted'
  return whyUnwritable(specOf(metadata, manifests[0].specId))
}

function isWorthRewriting(manifests: ManifestFile[], targetSize: number): boolean {
  // One rewrite may leave several odd sizes, as for UUID partitions. Another would only make the same again.
  const isFromSameRewrite = ({ path, addedSnapshotId }: ManifestFile): boolean =>
    CLUSTERED_NAME.test(path) && addedSnapshotId === manifests[0].addedSnapshotId
  if (manifests.every(isFromSameRewrite)) return false
  return manifests.length > 1 || (manifests[0].length > targetSize && listedFiles(manifests) > 1)
}

export function planManifests(
  metadata: TableMetadata,
  manifests: ManifestFile[],
  choice: ManifestChoice,
): ManifestPlan {
  const policy = manifestPolicy(metadata.properties, choice)
  const targetSize = manifestTargetSize(metadata)
  const kinds = new Map<string, ManifestFile[]>()
  for (const manifest of manifests.filter(mayHaveLiveFiles)) {
    const isSmall = manifest.length < targetSize * 0.75 && listedFiles([manifest]) < ENOUGH_ENTRIES
    const isOddSize = isSmall || manifest.length > targetSize * 1.8
    if (!(isOddSize || choice.rewriteAll) || manifest.specId !== (choice.specId ?? manifest.specId)) continue
    const kind = `the ${manifest.content === ManifestContent.data ? 'data' : 'delete'} manifests of spec ${manifest.specId}`
    if (!kinds.get(kind)?.push(manifest)) kinds.set(kind, [manifest])
  }

  const plan: ManifestPlan = { groups: [], leftAlone: [] }
  const isWanted = (group: ManifestFile[]): boolean => choice.rewriteAll || isWorthRewriting(group, targetSize)
  const wanted = [...kinds].filter(([subject, group]) => {
    if (!isWanted(group)) return false
    const reason = whyUnsupported(metadata, group)
    if (reason !== undefined) plan.leftAlone.push({ subject, reason })
    return reason === undefined
  })
  if (!choice.rewriteAll && wanted.flatMap(([, group]) => group).length < policy.minInputManifests) return plan

  let room = policy.maxInputSize
  for (const [subject, group] of wanted) {
    // The smallest first, since they gain the most. A run takes at least two, or it could never make progress.
    const taken = group
      .toSorted((a, b) => a.length - b.length)
      .filter(({ length }, i) => {
        room -= length
        return room >= 0 || (plan.groups.length === 0 && i < 2)
      })
    if (taken.length > 0 && isWanted(taken)) plan.groups.push(taken)
    if (taken.length < group.length)
      plan.leftAlone.push({ subject, reason: 'some are over max-input-size-bytes, and wait for the next run' })
  }
  return plan
}
