import { FirnError, UsageError } from '../base/errors.ts'
import { duration, trueOrFalse, type ValueKind } from '../base/quantities.ts'
import type { Properties } from '../iceberg/properties.ts'
import { type AgeLimit, ageLimit, cutoffOf } from './age-limit.ts'
import { type Layers, option, resolveOptions } from './option.ts'

const DAY_MS = 86_400_000

/** At most a week, because orphan candidates are stored in the work bucket, whose objects expire after two weeks. */
const upToAWeek: ValueKind<number> = {
  takes: 'a length of time up to 7d, such as 12h',
  placeholder: 'duration',
  parse(text) {
    const ms = duration().parse(text)
    return ms !== undefined && ms <= 7 * DAY_MS ? ms : undefined
  },
}

export const orphanOptions = {
  enabled: option<boolean | undefined>({
    property: 'firn.orphans.enabled',
    flag: 'remove-orphans',
    kind: trueOrFalse,
    default: undefined,
    defaultText: 'true if firn.orphans.older-than is set',
    help: 'Whether the stack and firn maintain remove orphan files.',
  }),
  olderThan: option<AgeLimit | undefined>({
    property: 'firn.orphans.older-than',
    flag: 'orphans-older-than',
    kind: ageLimit,
    default: undefined,
    defaultText: '3 days',
    help: 'Only files older than this can be orphans. It must exceed the duration of the longest write.',
  }),
  allowRecent: option<boolean>({
    property: 'firn.orphans.allow-recent',
    flag: 'allow-recent',
    kind: trueOrFalse,
    default: false,
    help: 'Allows an orphan age under a day. This can delete the files of a write that has not committed yet.',
  }),
  intervalMs: option<number>({
    property: 'firn.orphans.interval',
    kind: upToAWeek,
    default: DAY_MS,
    defaultText: '1 day',
    help: "The time between the stack's orphan listings. Files that one listing finds are deleted by the next.",
  }),
}

export function orphanPolicy(properties: Properties, layers: Layers) {
  const { enabled, olderThan, ...set } = resolveOptions(orphanOptions, properties, layers)
  return { ...set, isAskedFor: enabled ?? olderThan !== undefined, olderThan: olderThan ?? { ageMs: 3 * DAY_MS } }
}

/** Returns the time before which a file can be an orphan. Refuses an age under a day without `allow-recent`. */
export function orphanCutoff(properties: Properties, layers: Layers, nowMs: number): number {
  const { olderThan, allowRecent } = orphanPolicy(properties, layers)
  const cutoffMs = cutoffOf(olderThan, nowMs)
  if (allowRecent || cutoffMs <= nowMs - DAY_MS) return Math.min(cutoffMs, nowMs)
  const risk = 'an orphan age under a day can delete the files of a write that has yet to commit'
  if (layers.overrides?.[orphanOptions.olderThan.property] !== undefined) {
    throw new UsageError(`${risk}; add --allow-recent if no write takes that long`)
  }
  throw new FirnError(`${risk}; raise firn.orphans.older-than, or set firn.orphans.allow-recent`)
}
