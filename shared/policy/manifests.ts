import { integer, size, trueOrFalse } from '../base/quantities.ts'
import type { Properties } from '../iceberg/properties.ts'
import { memoryLimits } from './memory.ts'
import { type Layers, option, resolveOptions } from './option.ts'

const AUTOMATIC_MIN_INPUTS = 100

export const manifestOptions = {
  enabled: option<boolean>({
    property: 'firn.manifests.enabled',
    kind: trueOrFalse,
    default: true,
    help: 'Whether manifests are rewritten automatically.',
  }),
  minInputManifests: option<number | undefined>({
    property: 'firn.manifests.min-input-manifests',
    flag: 'min-input-manifests',
    kind: integer(),
    default: undefined,
    defaultText: '1; 100 when automatic',
    help: 'Manifests are rewritten only if at least this many would be replaced.',
  }),
  maxInputSize: option<number>({
    property: 'firn.manifests.max-input-size-bytes',
    flag: 'max-input-size-bytes',
    kind: size(),
    default: 256 * 1024 ** 2,
    defaultText: '256 MB',
    help: 'The maximum total size of the manifests that one run rewrites. It limits time and memory.',
  }),
}

export function manifestPolicy(properties: Properties, layers: Layers & { automatic?: boolean }) {
  const set = resolveOptions(manifestOptions, properties, layers)
  return {
    ...set,
    minInputManifests: set.minInputManifests ?? (layers.automatic ? AUTOMATIC_MIN_INPUTS : 1),
    maxInputSize: Math.min(set.maxInputSize, memoryLimits(layers.memoryMb).manifestInputBytes),
  }
}
