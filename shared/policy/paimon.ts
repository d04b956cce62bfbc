import { UnsupportedError } from '../base/errors.ts'
import { trueOrFalse } from '../base/quantities.ts'
import { machineZoneName } from '../base/time-zone.ts'
import type { PaimonTable, Schema } from '../paimon/table.ts'
import { parseSetting } from './option.ts'
import { periodNamed } from './periods.ts'
import { automaticTagPolicy, type TagPolicy, tagOptions } from './tags.ts'

const DAY_MS = 86_400_000

export function isOn({ options }: Schema, name: string, fallback = false): boolean {
  return trueOrFalse.parse(options.get(name) ?? '') ?? fallback
}

export function defaultRetentionMs({ options }: Schema): number | undefined {
  const { kind, property } = tagOptions.retainedMs
  return parseSetting(kind, property, options.get(property))
}

/** Resolves the automatic tag policy. As in Paimon, process time defaults to the machine's time zone. */
export function tagPolicyOf({ options }: Schema): TagPolicy | undefined {
  return automaticTagPolicy(options, { settings: { [tagOptions.processZone.property]: machineZoneName() } })
}

/** Parses a tag's name as a period, which makes it automatic to Paimon. A daily name ends at its first space. */
export function periodOfTag({ schedule, mode, periodMs }: TagPolicy, name: string): number | undefined {
  const isDaily = mode !== 'batch' && periodMs === undefined && schedule.lengthMs === DAY_MS
  return periodNamed(schedule, isDaily ? name.split(' ')[0] : name)
}

/** Returns the option, if any, that makes Paimon run a Java callback whenever a tag changes. */
export function callbackOption({ options }: Schema): string | undefined {
  return ['tag.callbacks', 'metastore.tag-to-partition'].find((name) => options.get(name)?.trim())
}

/** Reads the table's latest schema, and throws if firn must not change the table. */
export async function schemaForChange(table: PaimonTable): Promise<Schema> {
  const schema = await table.schema()
  if ((schema.options.get('metadata.iceberg.storage') ?? 'disabled').toLowerCase() === 'disabled') return schema
  throw new UnsupportedError(
    `${table.location}: metadata.iceberg.storage is set, and only Paimon can keep that Iceberg metadata in step with tags and rollbacks`,
  )
}
