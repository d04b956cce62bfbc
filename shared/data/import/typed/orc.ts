import type { PrimitiveType } from '../../../iceberg/schema.ts'
import { openOrc } from '../../../orc/open.ts'
import type { OrcType } from '../../../orc/types.ts'
import { convertedFile } from '../../../parquet/converted-file.ts'
import { PAGE_MEMORY_BYTES } from '../../../parquet/limits.ts'
import { FileBytes } from '../../../parquet/read/input-file.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import { orcRows } from '../../orc/orc-rows.ts'
import { type ColumnChoice, type Shape, shapesOf } from '../../orc/shape.ts'
import { statedId } from '../../orc/table-shapes.ts'
import { heldTransitBytes, TRANSIT_SETTINGS, transitBudget } from '../../transit.ts'
import { partsOf } from './file-types.ts'
import type { TypedFormat } from './format.ts'
import { UNWANTED } from './projection.ts'

/** Stands in for the columns of a file without rows. */
const NOTHING: SchemaNode = { name: 'nothing', repetition: 'OPTIONAL', physicalType: 'BOOLEAN' }

/** Spark stores its `timestamp_ntz` as a long of microseconds. */
function sparkType({ kind, attributes }: OrcType): PrimitiveType | undefined {
  const isTime = kind === 'long' && attributes.get('spark.sql.catalyst.type') === 'timestamp_ntz'
  return isTime ? { kind: 'timestamp' } : undefined
}

function describing(inPlace: boolean) {
  return (type: OrcType): ColumnChoice => {
    const fieldId = statedId(type)
    if (type.kind === 'union') return { fieldId, as: { kind: 'binary' } }
    // Spark takes a plain file's wall clock for an instant. Iceberg's readers never do.
    const isInstant = type.kind === 'timestamp' && fieldId === undefined && !inPlace
    return { fieldId, as: isInstant ? { kind: 'timestamptz' } : sparkType(type) }
  }
}

function leavesOf(shapes: Shape[]): Shape[] {
  return shapes.flatMap((shape) => (shape.as ? shape : leavesOf(shape.children)))
}

function outlineShapes(root: OrcType, inPlace = false): Shape[] {
  const shapes = shapesOf(root, describing(inPlace))
  for (const { type, node } of leavesOf(shapes)) if (type.kind === 'union') node.foreignType = 'uniontype'
  return shapes
}

/** Finds the columns that need not be read. A struct's other fields stay, since they may be all that tells it from null. */
function unread(shapes: Shape[], matched: SchemaNode[], isTop: boolean): OrcType[] {
  return shapes.flatMap((shape, i) => {
    const node = matched[i]
    if (node.fieldId !== UNWANTED) return 'children' in node ? unread(shape.children, partsOf(node), false) : []
    return isTop || leavesOf([shape]).some(({ type }) => type.kind === 'union') ? shape.type : []
  })
}

/** Times pass as INT96, so that one that is too fine is found with its row. An annotation tells a wall clock's. */
function readShapes(root: OrcType, skipped: OrcType[]): Shape[] {
  // One column must remain to count the rows by.
  const kept = root.children.every((type) => skipped.includes(type)) ? root.children[0] : undefined
  const isTime = ({ kind }: OrcType) => kind === 'timestamp' || kind === 'instant'
  const shapes = shapesOf(root, (type) =>
    skipped.includes(type) && type !== kept ? undefined : { as: sparkType(type), isInt96: isTime(type) },
  )
  for (const { type, node } of leavesOf(shapes))
    if (type.kind === 'timestamp') node.logicalType = { type: 'TIMESTAMP', unit: 'NANOS', isAdjustedToUTC: false }
  return shapes
}

export const orcFormat: TypedFormat = {
  name: 'orc',
  async outline(store, { location, size }, inPlace) {
    const { schema, rows, stripes } = await openOrc(location, await FileBytes.openTail(store, location, size))
    // For a table without rows, Hive and old Spark write a file without columns.
    const shapes = rows === 0 && schema.children.length === 0 ? [] : outlineShapes(schema, inPlace)
    return { fields: shapes.map(({ node }) => node), rows, splitOffsets: stripes.map(({ offset }) => offset) }
  },
  async open(store, { location, size }, allocate, match) {
    const { wholeBytes, keptBytes } = transitBudget(allocate)
    const whole = size > wholeBytes ? undefined : await store.read(location, allocate, size)
    return FileBytes.toConvert(whole, async () => {
      const file = await openOrc(
        location,
        whole ? FileBytes.of(whole) : await FileBytes.openTail(store, location, size),
      )
      if (file.rows === 0)
        return convertedFile({ location, fields: [NOTHING], async *runs() {} }, TRANSIT_SETTINGS, keptBytes)
      const all = outlineShapes(file.schema)
      const shapes = readShapes(file.schema, unread(all, match(all.map(({ node }) => node)), true))
      const rows = orcRows(file, shapes, { readAs: 'hive', memoryBytes: PAGE_MEMORY_BYTES })
      return convertedFile(rows, TRANSIT_SETTINGS, keptBytes)
    })
  },
  heldBytes: heldTransitBytes,
}
