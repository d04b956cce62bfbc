// What Iceberg Java asks of a property. firn reads more, such as `128MB`, but must not write what fails a writer. Pure.
import { duration, oneOf, size, trueOrFalse, type ValueKind } from '../../base/quantities.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { findColumn } from '../../iceberg/schema.ts'

const DERIVED = "Iceberg derives it from the table's metadata"
const CATALOGS = 'Glue and Hive keep it for the catalog'

/** Names that engines take for something else than a property, each with the reason. */
const RESERVED = new Map([
  ['format-version', 'it stands for an upgrade of the table, which an engine must make and nothing can undo'],
  ['current-snapshot-id', 'Spark takes it for a rollback; use firn rollback'],
  ...['cherry-pick-snapshot-id', 'location', 'sort-order', 'identifier-fields'].map(
    (name) => [name, 'Spark takes it for a change of the table itself'] as const,
  ),
  ...[
    'uuid',
    'snapshot-count',
    'current-snapshot-summary',
    'current-snapshot-timestamp-ms',
    'current-schema',
    'default-partition-spec',
    'default-sort-order',
  ].map((name) => [name, DERIVED] as const),
  ...['table_type', 'metadata_location', 'previous_metadata_location', 'metadata_hash', 'external'].map(
    (name) => [name, CATALOGS] as const,
  ),
  ['encryption.key-id', 'a table is encrypted from its creation or not at all'],
  ['__proto__', 'a JSON object cannot hold it in JavaScript'],
])

function digits(bits: 32 | 64, min: 0 | 1): ValueKind<string> {
  const max = 2n ** BigInt(bits - 1) - 1n
  return {
    takes: `a plain number from ${min}${bits === 32 ? ` to ${max}` : ''}`,
    placeholder: 'number',
    parse: (text) => (/^\d+$/.test(text) && BigInt(text) >= min && BigInt(text) <= max ? text : undefined),
  }
}

const PARQUET = String.raw`write\.(delete\.)?parquet\.`

const KINDS = (
  [
    [String.raw`write\.(delete\.)?target-file-size-bytes|commit\.manifest\.target-size-bytes`, digits(64, 1)],
    [String.raw`history\.expire\.max-(snapshot|ref)-age-ms|read\.split\.(metadata-)?target-size`, digits(64, 1)],
    [String.raw`history\.expire\.min-snapshots-to-keep`, digits(32, 1)],
    [
      `${PARQUET}((row-group|page|dict)-size-bytes|page-row-limit|row-group-check-m(in|ax)-record-count)`,
      digits(32, 1),
    ],
    [`${PARQUET}bloom-filter-max-bytes`, digits(32, 1)],
    [String.raw`${PARQUET}bloom-filter-ndv\.column\..+`, digits(64, 1)],
    [String.raw`commit\.retry\.(num-retries|m(in|ax)-wait-ms|total-timeout-ms)`, digits(32, 0)],
    [String.raw`commit\.manifest\.min-count-to-merge|write\.summary\.partition-limit`, digits(32, 0)],
    [String.raw`write\.metadata\.(previous-versions-max|metrics\.max-inferred-column-defaults)`, digits(32, 0)],
    [`${PARQUET}compression-codec`, oneOf('zstd', 'gzip', 'snappy', 'brotli', 'lz4', 'lz4_raw', 'uncompressed')],
    [String.raw`write\.(delete\.)?format\.default`, oneOf('parquet', 'avro', 'orc')],
    [String.raw`write\.(delete|update|merge)\.mode`, oneOf('copy-on-write', 'merge-on-read')],
    [String.raw`write\.((delete|update|merge)\.)?distribution-mode`, oneOf('none', 'hash', 'range')],
    // Java takes any other word for false, so `yes` would do the opposite of what it says.
    [String.raw`(gc|write\.(wap|upsert|object-storage|metadata\.delete-after-commit))\.enabled`, trueOrFalse],
    [
      String.raw`engine\.hive\.lock-enabled|parquet\.enable\.dictionary|write\.object-storage\.partitioned-paths`,
      trueOrFalse,
    ],
    [String.raw`${PARQUET}([a-z-]+-enabled\.column\..+|row-group-size-track-uncompressed)`, trueOrFalse],
  ] as [string, ValueKind<unknown>][]
).map(([names, kind]) => ({ names: new RegExp(`^(${names})$`, 's'), kind }))

const UNTRIMMED = /^(write|commit|history|read|gc|engine|parquet)\./

/** Says why a name cannot be set on any table, if so. */
export function whyReserved(name: string): string | undefined {
  const reason = RESERVED.get(name.toLowerCase())
  return reason && `${name} is a reserved name, and cannot be set: ${reason}`
}

/** Says why Iceberg's writers would fail on a value, or misread it. */
export function whyWritersRefuse(name: string, text: string): string | undefined {
  if (UNTRIMMED.test(name) && text !== text.trim())
    return `${name} is "${text}", but Iceberg's writers take no space around a value`
  const kind = KINDS.find(({ names }) => names.test(name))?.kind
  if (!kind || kind.parse(text) !== undefined) return undefined
  const meant = (name.endsWith('-ms') ? duration() : /-(bytes|size)$/.test(name) ? size() : undefined)?.parse(text)
  const hint = meant !== undefined && kind.parse(String(meant)) !== undefined ? `; give ${meant}` : ''
  return `${name} is "${text}", but Iceberg's writers take only ${kind.takes}${hint}`
}

const COLUMN_METRICS = 'write.metadata.metrics.column.'

/** Says why Iceberg's writers would refuse a name on this table. */
export function whyTableRefuses({ schema }: TableMetadata, name: string, isPathBased: boolean): string | undefined {
  if (name === 'write.metadata.path' && isPathBased)
    return `${name} cannot be set: no engine commits to a path-based table that has it`
  const column = name.startsWith(COLUMN_METRICS) ? name.slice(COLUMN_METRICS.length) : undefined
  if (column === undefined || findColumn(schema, column)?.path.join('.') === column) return undefined
  return `${name} cannot be set: there is no column "${column}"`
}
