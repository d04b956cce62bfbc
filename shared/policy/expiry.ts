import { clamped, duration, integer, orMilliseconds, trueOrFalse, type ValueKind } from '../base/quantities.ts'
import { versionRetention } from '../iceberg/commit/commit-loop.ts'
import type { Properties } from '../iceberg/properties.ts'
import { type AgeLimit, ageLimit } from './age-limit.ts'
import { type Layers, option, resolveOptions } from './option.ts'

const DAY_MS = 86_400_000

const names: ValueKind<string[]> = {
  takes: 'snapshot ids or names of tags, with commas between them',
  placeholder: 'snapshots',
  parse: (text) => text.split(',').flatMap((name) => name.trim() || []),
}

/** Java takes a negative age for "at once", where its owner may have meant "never". firn refuses it. */
export const MAX_REF_AGE = { property: 'history.expire.max-ref-age-ms', kind: orMilliseconds(duration()) }

export const expiryOptions = {
  enabled: option<boolean | undefined>({
    property: 'firn.expiry.enabled',
    flag: 'expire',
    kind: trueOrFalse,
    default: undefined,
    defaultText: 'true if firn.expiry.older-than is set',
    help: 'Whether the stack and firn maintain expire snapshots.',
  }),
  olderThan: option<AgeLimit>({
    property: 'firn.expiry.older-than',
    flag: 'older-than',
    iceberg: { property: 'history.expire.max-snapshot-age-ms', kind: orMilliseconds(ageLimit) },
    kind: ageLimit,
    default: { ageMs: 5 * DAY_MS },
    defaultText: '5 days',
    help: "Snapshots older than this expire. A branch's own retention takes precedence.",
  }),
  intervalMs: option<number | undefined>({
    property: 'firn.expiry.interval',
    kind: duration(),
    default: undefined,
    defaultText: 'half of older-than, and at most a day',
    help: 'The time between two expiries by the stack or firn watch. 0s lets one follow every run.',
  }),
  retainLast: option<number>({
    property: 'firn.expiry.retain-last',
    flag: 'retain-last',
    iceberg: { property: 'history.expire.min-snapshots-to-keep', kind: clamped(1) },
    kind: integer(),
    default: 1,
    help: "Each branch keeps this many snapshots, whatever their age. A branch's own retention takes precedence.",
  }),
  maxRefAgeMs: option<number>({
    property: 'firn.expiry.max-ref-age',
    iceberg: MAX_REF_AGE,
    kind: duration(1),
    default: Number.POSITIVE_INFINITY,
    defaultText: 'no limit',
    help: 'A tag or branch whose snapshot is older than this is removed, unless it is main or has its own retention.',
  }),
  checkpointRetentionMs: option<number>({
    property: 'firn.expiry.checkpoint-retention',
    flag: 'checkpoint-retention',
    kind: duration(),
    default: 7 * DAY_MS,
    defaultText: '7 days',
    help: "A streaming writer's last commit, and all later snapshots, are kept until that commit is this old.",
  }),
  keepFrom: option<string[]>({
    property: 'firn.expiry.keep-from',
    flag: 'keep-from',
    kind: names,
    default: [],
    defaultText: 'none',
    help: 'The positions of streaming readers, as snapshot ids or tags. These and all later snapshots are kept.',
  }),
  metadataFiles: option<number | undefined>({
    property: 'firn.expiry.keep-metadata-files',
    flag: 'keep-metadata-files',
    kind: integer(),
    default: undefined,
    defaultText: 'follows write.metadata.delete-after-commit.enabled',
    help: 'How many metadata files to keep besides the current one.',
  }),
}

export type ExpiryPolicy = ReturnType<typeof expiryPolicy>

/** Resolves the expiry policy. With `automatic` (the stack and `maintain`), expiry is off unless it was enabled. */
export function expiryPolicy(properties: Properties, layers: Layers & { automatic?: boolean }) {
  const { enabled } = resolveOptions({ enabled: expiryOptions.enabled }, properties, layers)
  const { automatic = false, overrides, settings } = layers
  const age = expiryOptions.olderThan.property
  const hasAge = (overrides?.[age] ?? properties.get(age) ?? settings?.[age]) !== undefined
  const expiresSnapshots = !automatic || (enabled ?? hasAge)
  // Iceberg's rules for history matter only where snapshots expire, so a bad one stops nothing else.
  const relevant = expiresSnapshots
    ? properties
    : new Map([...properties].filter(([key]) => !key.startsWith('history.expire.')))
  const { enabled: _, ...set } = resolveOptions(expiryOptions, relevant, layers)
  const { deletesOldVersions, previousVersionsMax } = versionRetention(properties)
  const ageMs = 'ageMs' in set.olderThan ? set.olderThan.ageMs : Number.POSITIVE_INFINITY
  return {
    ...set,
    intervalMs: set.intervalMs ?? Math.min(ageMs / 2, DAY_MS),
    automatic,
    expiresSnapshots,
    isAskedFor: expiresSnapshots || (enabled === undefined && set.metadataFiles !== undefined),
    metadataFiles: set.metadataFiles ?? (deletesOldVersions ? previousVersionsMax : undefined),
  }
}
