import { integer, size, trueOrFalse } from '../base/quantities.ts'
import { option } from './option.ts'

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
    help: 'A rewrite waits until it would replace this many manifests.',
  }),
  maxInputSize: option<number>({
    property: 'firn.manifests.max-input-size-bytes',
    flag: 'max-input-size-bytes',
    kind: size(),
    default: 256 * 1024 ** 2,
    defaultText: '256 MB',
    help: 'The most manifest bytes for one run, which bounds its time and memory.',
  }),
}
