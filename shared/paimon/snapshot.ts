// A snapshot's JSON. A tag is a copy of it, and so is the record of a long-lived changelog.

import { isLosslessNumber, LosslessNumber, parse, stringify } from 'lossless-json'
import { asDamage } from '../base/errors.ts'

export interface ManifestListFile {
  name: string
  size?: number
}

export interface Retention {
  /** The creator's local time, counted as if it were UTC. Paimon stores no zone. */
  createdWallMs: number
  retainedMs: number
}

export interface Snapshot {
  id: number
  version: number
  schemaId: number
  commitKind: string
  timeMs: number
  watermarkMs?: number
  records?: number
  base: ManifestListFile
  delta: ManifestListFile
  indexManifest?: string
  statistics?: string
  /** Only a tag has one. */
  retention?: Retention
  /** Every field but the retention, with its numbers as they were spelled. */
  json: Record<string, unknown>
}

const numberOf = (value: unknown): number | undefined => (isLosslessNumber(value) ? Number(value.value) : undefined)
const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)

function parseRetention(created: unknown, retained: unknown): Retention | undefined {
  const seconds = numberOf(retained)
  if (!Array.isArray(created) || seconds === undefined) return undefined
  // Java leaves out seconds and nanoseconds that are zero.
  const [year, month, day, hour, minute, second = 0, nanos = 0] = created.map((part) => Number(numberOf(part)))
  const createdWallMs = Date.UTC(year, month - 1, day, hour, minute, second, Math.floor(nanos / 1e6))
  if (Number.isNaN(createdWallMs)) throw new TypeError('"tagCreateTime" is not a time')
  return { createdWallMs, retainedMs: Math.round(seconds * 1000) }
}

function snapshotOf({ tagCreateTime, tagTimeRetained, ...json }: Record<string, unknown>): Snapshot {
  const required = <T>(key: string, read: (value: unknown) => T | undefined): T => {
    const value = read(json[key])
    if (value === undefined) throw new TypeError(`it has no valid "${key}"`)
    return value
  }
  const list = (key: string) => ({ name: required(key, textOf), size: numberOf(json[`${key}Size`]) })
  const watermarkMs = numberOf(json.watermark)
  return {
    id: required('id', numberOf),
    version: numberOf(json.version) ?? 1,
    schemaId: required('schemaId', numberOf),
    commitKind: required('commitKind', textOf),
    timeMs: required('timeMillis', numberOf),
    // Flink's watermark is the least long before the first event, and the greatest after the last.
    watermarkMs: Number.isSafeInteger(watermarkMs) ? watermarkMs : undefined,
    records: numberOf(json.totalRecordCount),
    base: list('baseManifestList'),
    delta: list('deltaManifestList'),
    indexManifest: textOf(json.indexManifest),
    statistics: textOf(json.statistics),
    retention: parseRetention(tagCreateTime, tagTimeRetained),
    json,
  }
}

export function parseSnapshot(location: string, bytes: Uint8Array): Snapshot {
  try {
    return snapshotOf(parse(new TextDecoder().decode(bytes)) as Record<string, unknown>)
  } catch (cause) {
    throw asDamage(location, cause)
  }
}

function retentionFields({ createdWallMs, retainedMs }: Retention): Record<string, unknown> {
  const parts = new Date(createdWallMs).toISOString().split(/\D/, 7).map(Number)
  return {
    tagCreateTime: [...parts.slice(0, 6), parts[6] * 1e6],
    tagTimeRetained: new LosslessNumber((retainedMs / 1000).toFixed(3)),
  }
}

/** Encodes a snapshot or tag. Without a retention it has no extra field, which Paimon up to 0.7 could not read. */
export function encodeSnapshot({ json }: Snapshot, retention?: Retention): Uint8Array {
  return new TextEncoder().encode(stringify({ ...json, ...(retention && retentionFields(retention)) }, null, 2))
}

/** Compares by id and manifest lists, since ids are reused after a rollback. */
export function isSameSnapshot(a: Snapshot, b: Snapshot | undefined): boolean {
  return a.id === b?.id && a.base.name === b.base.name && a.delta.name === b.delta.name
}
