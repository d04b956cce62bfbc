// Decides from a file's schema whether every reader of the table would find its values where it lies. Pure.
import { UnsupportedError } from '../../../base/errors.ts'
import type { TableMetadata } from '../../../iceberg/metadata/table-metadata.ts'
import { NAME_MAPPING } from '../../../iceberg/name-mapping.ts'
import { type Column, typeName } from '../../../iceberg/schema.ts'
import { nameOf } from '../../../parquet/column.ts'
import type { ColumnPlan } from '../../../parquet/column-plan.ts'
import { describeType } from '../../../parquet/conversions.ts'
import { CODECS, Encoding } from '../../../parquet/format/constants.ts'
import type { ChunkMetadata, Footer } from '../../../parquet/format/footer.ts'
import type { NameMapping } from '../../../parquet/merge-types.ts'
import type { LeafNode, SchemaNode } from '../../../parquet/schema.ts'
import { hasFieldIds, isTwoLevelList, standardLayout, withMappedIds } from '../../../parquet/standard-layout.ts'
import { kindOf, partsOf } from './file-types.ts'
import type { TypedFormat } from './format.ts'
import { UNWANTED } from './projection.ts'

/** `matched` are the file's `fields` under the ids that their names give. Readers must arrive at the same ones. */
export function checkIds(
  fields: SchemaNode[],
  matched: SchemaNode[],
  mapping: NameMapping[],
  { columns }: TableMetadata,
): void {
  const hasIds = hasFieldIds(fields)
  const pathOf = (id = UNWANTED) => columns.get(id)?.path.join('.')
  const problemOf = (seen: number | undefined, meant: number | undefined): string => {
    const taken = pathOf(seen) ? `readers would take it for ${pathOf(seen)}` : 'readers would not find it'
    if (hasIds && meant === UNWANTED)
      return `has the field id ${seen}, which the table has or may give to another column`
    if (hasIds)
      return `has ${seen === undefined ? 'no field id' : `the field id ${seen}`} and not ${meant}, so ${taken}`
    if (seen !== undefined) return `is in ${NAME_MAPPING} under the field id ${seen}, so ${taken}`
    return `is not in ${NAME_MAPPING} as a name of ${pathOf(meant)}, in this letter case, so ${taken}`
  }
  const compare = (seen: SchemaNode[], meant: SchemaNode[], parent: string[]): void => {
    for (const [i, node] of seen.entries()) {
      const [other, path] = [meant[i], [...parent, node.name]]
      if ((node.fieldId ?? UNWANTED) !== other.fieldId)
        throw new UnsupportedError(`its column ${path.join('.')} ${problemOf(node.fieldId, other.fieldId)}`)
      const isOpen = 'children' in node && 'children' in other && kindOf(node) !== 'variant'
      if (isOpen && columns.get(other.fieldId ?? UNWANTED)?.type.kind === kindOf(node))
        compare(partsOf(node), partsOf(other), path)
    }
  }
  const standard = standardLayout(fields)
  compare(hasIds ? standard : withMappedIds(standard, mapping), matched, [])
}

/** Iceberg Java fails at a list with fewer than three levels, or moves its elements to other rows. */
export function checkLayout(fields: SchemaNode[], parent: string[] = []): void {
  for (const node of fields) {
    const path = [...parent, node.name]
    if (node.repetition === 'REPEATED' || ('children' in node && isTwoLevelList(node)))
      throw new UnsupportedError(`its column ${path.join('.')} is a list in an old layout, which Iceberg Java misreads`)
    if ('children' in node) checkLayout(kindOf(node) === 'struct' ? node.children : partsOf(node), path)
  }
}

function chunkFault({ codec, encodings }: ChunkMetadata, { physicalType }: LeafNode, createdBy: string) {
  if (CODECS[codec] === 'BROTLI') return 'is compressed with Brotli, which Spark lacks'
  // Two framings go by this name, and Java reads only Hadoop's.
  if (CODECS[codec] === 'LZ4' && !createdBy.startsWith('parquet-mr'))
    return "is compressed with another LZ4 than Java's"
  if (physicalType === 'BOOLEAN' && !encodings.includes(Encoding.PLAIN))
    return "has booleans in the RLE encoding, which Iceberg's vectorized reader lacks"
  return undefined
}

export function checkChunks(plans: ColumnPlan[], { rowGroups, createdBy }: Footer): void {
  for (const { chunks } of rowGroups) {
    for (const { source } of plans) {
      const fault = source && chunkFault(chunks[source.index], source.node, createdBy)
      if (fault) throw new UnsupportedError(`its column ${nameOf(source)} ${fault}`)
    }
  }
}

/** Says what goes wrong with a leaf that the page engine itself can read as the column's type. */
function faultOf({ physicalType, logicalType: stored }: LeafNode, wanted: LeafNode, format: TypedFormat['name']) {
  const unit = wanted.logicalType && 'unit' in wanted.logicalType ? wanted.logicalType : undefined
  if (stored?.type === 'NULL' || (stored?.type === 'INTEGER' && !stored.isSigned)) return 'cannot read'
  if (wanted.logicalType?.type === 'STRING' && stored?.type !== 'STRING')
    return stored && format === 'parquet' ? 'before 1.12 cannot filter' : 'cannot read'
  if (!unit) return undefined
  if (physicalType === 'INT96') return unit.unit === 'MICROS' ? undefined : 'misreads'
  if (stored?.type !== unit.type) return 'cannot read'
  // Its row group filters compare the stored numbers with microseconds.
  if (stored.unit !== unit.unit && (format === 'parquet' || unit.unit === 'NANOS')) return 'misreads'
  // Its generic reader, which Trino uses for Avro, goes by the file.
  return format === 'avro' && stored.isAdjustedToUTC !== unit.isAdjustedToUTC ? 'cannot read' : undefined
}

export function checkTypes(
  plans: ColumnPlan[],
  columns: ReadonlyMap<number, Column>,
  format: TypedFormat['name'],
): void {
  for (const { source, target, fill } of plans) {
    const column = columns.get(target.node.fieldId ?? UNWANTED)
    const fault = source && column && !fill && faultOf(source.node, target.node, format)
    if (!fault) continue
    throw new UnsupportedError(
      `column ${column.path.join('.')} is stored as ${describeType(source.node)}, which Iceberg Java ${fault} as ${typeName(column.type)}`,
    )
  }
}
