import { UnsupportedError } from '../../base/errors.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type Column, columnsOf, type Field, isPrimitive } from '../../iceberg/schema.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import { parquetSchema } from '../parquet-layout.ts'

/** The columns by which an equality delete matches rows. */
export interface KeyColumns {
  /** Data and deletes are both read as this, so that equal values have equal bytes whatever schema wrote them. */
  schema: SchemaNode[]
  /** For each leaf, whether it is a float or a double. */
  floatColumns: boolean[]
}

/** Builds the smallest schema that holds these columns, from `depth` down. */
function enclose(keys: Column[], depth: number): Field[] {
  return [...new Set(keys.map(({ ids }) => ids[depth]))].map((id) => {
    const inside = keys.filter(({ ids }) => ids[depth] === id)
    const name = inside[0].path[depth]
    if (inside[0].id === id) return { ...inside[0], required: false }
    return { id, name, required: false, type: { kind: 'struct', fields: enclose(inside, depth + 1) } }
  })
}

/** Says why deletes by these keys cannot be applied, if so. A dropped column is still a key of earlier deletes. */
export function keyProblem({ columns }: TableMetadata, equalityIds: readonly number[] = []): string | undefined {
  if (equalityIds.length === 0) return 'an equality delete file names no key column'
  for (const id of equalityIds) {
    const column = columns.get(id)
    if (column && !column.repeated && isPrimitive(column.type)) continue
    return `an equality delete has the key ${column?.path.join('.') ?? id}, which is not a plain column`
  }
  return undefined
}

export function keyColumns(metadata: TableMetadata, equalityIds: readonly number[] = []): KeyColumns {
  const problem = keyProblem(metadata, equalityIds)
  if (problem) throw new UnsupportedError(problem)
  const keys = equalityIds.toSorted((a, b) => a - b).flatMap((id) => metadata.columns.get(id) ?? [])
  const fields = enclose(keys, 0)
  const leaves = columnsOf(fields).filter(({ type }) => isPrimitive(type))
  return {
    schema: parquetSchema(fields),
    floatColumns: leaves.map(({ type }) => type.kind === 'float' || type.kind === 'double'),
  }
}
