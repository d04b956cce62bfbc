import { FirnError } from '../base/errors.ts'
import { duration, integer, oneOf, orMilliseconds, type ValueKind } from '../base/quantities.ts'
import { type TimeZone, timeZone, UTC } from '../base/time-zone.ts'
import type { Properties } from '../iceberg/properties.ts'
import { MAX_REF_AGE } from './expiry.ts'
import { type Layers, option, type Resolved, resolveOptions } from './option.ts'
import {
  BATCH_DAYS,
  FORMATTERS,
  type Formatter,
  PERIOD_NAMES,
  type PeriodName,
  periodsOf,
  type Schedule,
} from './periods.ts'

const name: ValueKind<string> = { takes: 'a name', placeholder: 'name', parse: (text) => text.trim() || undefined }

/** Whole minutes only: tag names have no seconds, so other periods could share a name. */
const wholeMinutes: ValueKind<number> = {
  takes: 'a whole number of minutes, such as 10m or 6h',
  placeholder: 'duration',
  parse(text) {
    const ms = orMilliseconds(duration(1)).parse(text)
    return ms !== undefined && ms % 60_000 === 0 ? ms : undefined
  },
}

/** The tag options, under Paimon's names wherever Paimon has the option. */
export const tagOptions = {
  mode: option<'none' | 'process-time' | 'watermark' | 'batch'>({
    property: 'tag.automatic-creation',
    kind: oneOf('none', 'process-time', 'watermark', 'batch'),
    default: 'none',
    help: "What triggers a tag: the clock, the writer's watermark, or each write.",
  }),
  period: option<PeriodName>({
    property: 'tag.creation-period',
    kind: oneOf(...PERIOD_NAMES),
    default: 'daily',
    help: 'The length of a period. Each period gets one tag.',
  }),
  periodMs: option<number | undefined>({
    property: 'tag.creation-period-duration',
    kind: wholeMinutes,
    default: undefined,
    defaultText: 'none',
    help: 'A custom period length. It overrides `tag.creation-period`.',
  }),
  delayMs: option<number>({
    property: 'tag.creation-delay',
    kind: orMilliseconds(duration()),
    default: 0,
    help: 'How long to wait for late data after a period ends. It must be shorter than the period.',
  }),
  formatter: option<Formatter>({
    property: 'tag.period-formatter',
    kind: oneOf(...FORMATTERS),
    default: 'with_dashes',
    help: 'The format of tag names: `2026-03-01 14`, `20260301 14` or `2026030114`.',
  }),
  maxCount: option<number>({
    property: 'tag.num-retained-max',
    kind: integer(),
    default: Number.POSITIVE_INFINITY,
    defaultText: 'no limit',
    help: 'The maximum number of automatic tags to keep. Manual tags are neither counted nor removed.',
  }),
  retainedMs: option<number | undefined>({
    property: 'tag.default-time-retained',
    iceberg: { ...MAX_REF_AGE, isLenient: true },
    kind: orMilliseconds(duration(1)),
    default: undefined,
    defaultText: 'for ever',
    help: 'How long a new tag is kept, whether automatic or made by `firn tag create`.',
  }),
  batchName: option<string | undefined>({
    property: 'tag.batch.customized-name',
    kind: name,
    default: undefined,
    defaultText: 'none',
    help: 'In batch mode, keeps one tag of this name on the latest write, instead of one tag a day.',
  }),
  processZone: option<TimeZone>({
    property: 'sink.process-time-zone',
    kind: timeZone,
    default: UTC,
    defaultText: 'UTC',
    help: 'The time zone of periods in process-time and batch mode.',
  }),
  watermarkZone: option<TimeZone>({
    property: 'sink.watermark-time-zone',
    kind: timeZone,
    default: UTC,
    defaultText: 'UTC',
    help: 'The time zone of periods in watermark mode.',
  }),
  watermarkKey: option<string | undefined>({
    property: 'firn.tag.watermark-key',
    kind: name,
    default: undefined,
    defaultText: '`watermark`, else `kafka.connect.valid-through-ts`',
    help: "The key of the snapshot summary that holds the writer's watermark.",
  }),
}

export type TagPolicy = Resolved<typeof tagOptions> & { schedule: Schedule }

/** Resolves the tag policy. Undefined if automatic tags are off; the other tag properties are then not read. */
export function automaticTagPolicy(properties: Properties, layers: Layers): TagPolicy | undefined {
  if (resolveOptions({ mode: tagOptions.mode }, properties, layers).mode === 'none') return undefined
  const set = resolveOptions(tagOptions, properties, layers)
  const zone = set.mode === 'watermark' ? set.watermarkZone : set.processZone
  if (set.mode === 'batch') return { ...set, schedule: { ...BATCH_DAYS, delayMs: 0, zone } }
  const periods = periodsOf(set.periodMs ?? set.period, set.formatter)
  if (set.delayMs >= periods.lengthMs) {
    throw new FirnError(`tag.creation-delay must be shorter than the period of ${periods.lengthMs / 60_000} minutes`)
  }
  return { ...set, schedule: { ...periods, delayMs: set.delayMs, zone } }
}
