// Says why no manifest is to be rewritten. Pure.
import { formatBytes, plural } from '../../base/quantities.ts'
import { type ManifestFile, mayHaveLiveFiles } from '../../iceberg/manifest/types.ts'
import { manifestTargetSize } from '../../iceberg/manifest/writer.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { manifestOptions, manifestPolicy } from '../../policy/manifests.ts'
import { advising, type WhyNothing } from '../why-nothing.ts'
import { type ManifestChoice, planManifests } from './plan.ts'

export function whyNoManifests(metadata: TableMetadata, manifests: ManifestFile[], choice: ManifestChoice): WhyNothing {
  const live = manifests.filter(mayHaveLiveFiles)
  if (live.length === 0) return { cause: 'empty', reason: 'no manifest lists a file' }
  const chosen = live.filter(({ specId }) => specId === (choice.specId ?? specId))
  if (chosen.length === 0) {
    const reason = `none of its ${plural(live.length, 'manifest')} is of partition spec ${choice.specId}`
    return { cause: 'no-match', reason, advice: 'Change --spec-id, or leave it out.' }
  }

  const { property, flag } = manifestOptions.minInputManifests
  const atAnyCount = planManifests(metadata, manifests, {
    ...choice,
    overrides: { ...choice.overrides, [property]: '1' },
  })
  const count = atAnyCount.groups.flat().length
  if (count > 0) {
    return {
      cause: 'few-manifests',
      reason: `${plural(count, 'manifest')} could be rewritten, and ${flag} is ${manifestPolicy(metadata.properties, choice).minInputManifests}`,
      ...advising([`--${flag}`, String(count)], choice.automatic ? 'maintain' : 'rewrite-manifests', 'rewrite them'),
      policy: { [property]: String(count) },
    }
  }
  const forced = planManifests(metadata, manifests, { ...choice, rewriteAll: true })
  const obstacle = atAnyCount.leftAlone[0] ?? (forced.groups.length === 0 ? forced.leftAlone[0] : undefined)
  if (obstacle) return { cause: 'left-alone', reason: `${obstacle.subject} are left alone: ${obstacle.reason}` }
  const target = `commit.manifest.target-size-bytes (${formatBytes(manifestTargetSize(metadata))})`
  return {
    cause: 'no-gain',
    reason:
      chosen.length === 1
        ? 'there is only 1 manifest'
        : `each of its ${chosen.length} manifests is near ${target}, is the only small one of its kind, or was just clustered`,
    ...advising(['--rewrite-all'], 'rewrite-manifests', 'rewrite the manifests all the same'),
  }
}
