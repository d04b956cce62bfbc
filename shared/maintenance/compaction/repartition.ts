// Decides when rows may move to the table's current partition spec. Pure.

import { sameBytes } from '../../base/bytes.ts'
import { UnsupportedError } from '../../base/errors.ts'
import { trueOrFalse } from '../../base/quantities.ts'
import { plainValue } from '../../data/parquet-layout.ts'
import { Content, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type PartitionSpec, type PartitionTuple, whyUnwritable } from '../../iceberg/partition.ts'
import { isPrimitive } from '../../iceberg/schema.ts'
import type { MergeOutput } from '../../parquet/merge-types.ts'
import { compactionOptions } from '../../policy/compaction.ts'
import { fieldsProblem } from './choose-order.ts'

/** Finds a sign that a writer upserts. Compaction removes equality deletes, so the head alone cannot rule that out. */
function signOfUpserts({ schema, properties, snapshots }: TableMetadata, deletes: ManifestEntry[]): string | undefined {
  if (schema.identifierFieldIds.length > 0) return 'has identifier fields'
  if (deletes.some(({ file }) => file.content === Content.equalityDeletes)) return 'has equality deletes'
  if (trueOrFalse.parse(properties.get('write.upsert.enabled') ?? '')) return 'has write.upsert.enabled'
  const keys = ['added-equality-delete-files', 'added-equality-deletes', 'total-equality-deletes']
  const hadSome = [...snapshots.values()].some(({ summary }) => keys.some((key) => Number(summary.get(key)) > 0))
  return hadSome ? 'has had equality deletes' : undefined
}

/** Says why rows cannot move, if so. `isAsserted`: the user asserts that no writer is still on an older spec. */
export function whyRowsStay(
  metadata: TableMetadata,
  deletes: ManifestEntry[],
  isAsserted: boolean,
): string | undefined {
  const spec = specOf(metadata, metadata.defaultSpecId)
  const problem = fieldsProblem(metadata, spec.fields) ?? whyUnwritable(spec)
  if (problem) return `rows cannot move to the current partition spec: ${problem}`
  const sign = isAsserted ? undefined : signOfUpserts(metadata, deletes)
  const { flag, property } = compactionOptions.oldSpecWritersStopped
  return (
    sign &&
    `the table ${sign}, and the equality deletes of a writer still on an older partition spec would miss moved rows. ` +
      `Once no such writer runs, say so with --${flag} or the table property ${property}`
  )
}

/**
 * Throws unless an output's identity columns equal the old partition's values. Readers take those from the manifest,
 * and an imported file may hold something else under that name, so moving its rows would change what they see.
 */
export function checkIdentityColumns(
  { columns }: TableMetadata,
  spec: PartitionSpec,
  tuple: PartitionTuple,
  output: MergeOutput,
): void {
  for (const [i, { name, sourceId, transform }] of spec.fields.entries()) {
    const type = columns.get(sourceId)?.type
    const summary = output.columns.find(({ fieldId }) => fieldId === sourceId)
    if (transform.kind !== 'identity' || !summary || !type || !isPrimitive(type)) continue
    const { valueCount, nullCount, nanCount = 0, min, max } = summary
    const value = tuple[i]
    const isBound = (bound: Uint8Array | undefined): boolean =>
      !!bound && value !== undefined && sameBytes(bound, plainValue(type, value))
    let agrees = nullCount + nanCount === 0 && isBound(min) && isBound(max)
    if (value === undefined) agrees = nullCount === valueCount
    else if (Number.isNaN(value)) agrees = nanCount === valueCount
    if (!agrees) throw new UnsupportedError(`its files hold other values of "${name}" than their partition does`)
  }
}
