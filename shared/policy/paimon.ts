import { UnsupportedError } from '../base/errors.ts'
import { trueOrFalse } from '../base/quantities.ts'
import type { PaimonTable, Schema } from '../paimon/table.ts'
import { parseSetting } from './option.ts'
import { periodNamed } from './periods.ts'
import { automaticTagPolicy, type TagPolicy, tagOptions } from './tags.ts'
import { machineZoneName } from './time-zone.ts'

const DAY_MS = 86_400_000

export function isOn({ options }: Schema, name: string, fallback = false): boolean {
  return trueOrFalse.parse(options.get(name) ?? '') ?? fallback
}

export function defaultRetentionMs({ options }: Schema): number | undefined {
  const { kind, property } = tagOptions.retainedMs
  return parseSetting(kind, property, options.get(property))
}

/** As in Paimon, process time is by default that of the machine. */
export function tagPolicyOf({ options }: Schema): TagPolicy | undefined {
  return automaticTagPolicy(options, { settings: { [tagOptions.processZone.property]: machineZoneName() } })
}

/** Paimon takes any tag for an automatic one whose name is a period's. In a day's name it ignores all after a space. */
export function periodOfTag({ schedule, mode, periodMs }: TagPolicy, name: string): number | undefined {
  const isDaily = mode !== 'batch' && periodMs === undefined && schedule.lengthMs === DAY_MS
  return periodNamed(schedule, isDaily ? name.split(' ')[0] : name)
}

/** The option, if any, for which Paimon runs Java code at each change of a tag. */
export function callbackOption({ options }: Schema): string | undefined {
  return ['tag.callbacks', 'metastore.tag-to-partition'].find((name) => options.get(name)?.trim())
}

/** The table's latest schema, unless firn must not change the table. */
export async function schemaForChange(table: PaimonTable): Promise<Schema> {
  const schema = await table.schema()
  if ((schema.options.get('metadata.iceberg.storage') ?? 'disabled').toLowerCase() === 'disabled') return schema
  throw new UnsupportedError(
    `${table.location}: metadata.iceberg.storage is set, and only Paimon can keep that Iceberg metadata in step with tags and rollbacks`,
  )
}
