// Settles the columns of an import, from the folders, `--schema`, the table and the files. Pure.
import { FileError, FirnError, UsageError } from '../../base/errors.ts'
import type { Target, TypeLimit } from '../../data/import/source-reader.ts'
import { type Field, isPrimitive, type Type, typeName } from '../../iceberg/schema.ts'
import { partitionFoldersOf } from './hive-paths.ts'
import type { ListedFile } from './list-source.ts'

/** The columns of `--schema`. */
export type Declared = Pick<Target, 'fields' | 'limits'>

const lower = (name: string): string => name.toLowerCase()

/** Finds a field by its name. Another letter case will do where only one field fits. */
export function fieldNamed(fields: Field[], name: string): Field | undefined {
  const loose = fields.filter((field) => lower(field.name) === lower(name))
  return loose.length === 1 ? loose[0] : loose.find((field) => field.name === name)
}

/** Returns the columns that the files' folders give. Throws unless all give the same. */
export function folderColumnsOf(files: ListedFile[]): string[] {
  const columnsOf = ({ folders, location }: ListedFile): string[] =>
    partitionFoldersOf(folders, location).map(({ column }) => column)
  const columns = columnsOf(files[0])
  const spell = (names: string[]): string => names.join(', ') || 'nothing'
  const twice = columns.find((name, i) => columns.map(lower).indexOf(lower(name)) < i)
  if (twice !== undefined) throw new FileError(files[0].location, `its folders give the column ${twice} twice`)
  const odd = files.find(
    (file, i) => file.folders !== files[i - 1]?.folders && lower(spell(columnsOf(file))) !== lower(spell(columns)),
  )
  if (!odd) return columns
  throw new FirnError(
    `the source's folders disagree: ${files[0].location} is partitioned by ${spell(columns)}, but ${odd.location} by ${spell(columnsOf(odd))}; move the stray files, or import the parts one by one`,
  )
}

/** Tells whether `--schema` lists the files' columns. One that names only the folders' columns just types those. */
export function listsFileColumns(declared: Declared | undefined, folderColumns: string[]): declared is Declared {
  return declared?.fields.some(({ name }) => !folderColumns.map(lower).includes(lower(name))) ?? false
}

/** Returns a new table's columns: `own`, and then the folders' others, as strings unless they are declared. */
export function newTableFields(own: Field[], declared: Declared | undefined, folderColumns: string[]): Field[] {
  const isListed = own === declared?.fields
  const kept = isListed ? own : own.filter(({ name }) => !folderColumns.map(lower).includes(lower(name)))
  const added = folderColumns
    .filter((name) => !fieldNamed(kept, name))
    .map(
      (name): Field =>
        fieldNamed(declared?.fields ?? [], name) ?? { id: 0, name, required: false, type: { kind: 'string' } },
    )
  return [...kept, ...added]
}

/** Tells whether every value of the one type is a value of the other, as after the table's column was promoted. */
function fitsIn(declared: Type, own: Type): boolean {
  if (declared.kind === 'decimal' && own.kind === 'decimal')
    return declared.scale === own.scale && declared.precision <= own.precision
  return typeName(declared) === typeName(own) || ['int long', 'float double'].includes(`${declared.kind} ${own.kind}`)
}

/** Returns the table's fields that are declared, in that order, and enters their limits under the table's ids. */
function pick(declared: Declared, fields: Field[], limits: Map<number, TypeLimit>, parent = ''): Field[] {
  return declared.fields.map((wanted) => {
    const path = parent + wanted.name
    const own = fieldNamed(fields, wanted.name)
    if (!own) throw new UsageError(`--schema has the column ${path}, which the table lacks; add it to the table first`)
    if (!fitsIn(wanted.type, own.type)) {
      throw new UsageError(
        `--schema makes ${path} of type ${typeName(wanted.type)}, but in the table it is of type ${typeName(own.type)}`,
      )
    }
    const limit = declared.limits.get(wanted.id)
    if (limit) limits.set(own.id, limit)
    if (!('fields' in wanted.type && 'fields' in own.type)) return own
    const inner = pick({ ...declared, fields: wanted.type.fields }, own.type.fields, limits, `${path}.`)
    checkNoneRequired(own.type.fields, inner, `${path}.`)
    return { ...own, type: { ...own.type, fields: inner } }
  })
}

function checkNoneRequired(fields: Field[], picked: Field[], parent = ''): void {
  const missing = fields.find(({ id, required }) => required && !picked.some((field) => field.id === id))
  if (missing) throw new UsageError(`--schema lacks ${parent}${missing.name}, which the table requires`)
}

/** Binds the import to a table's columns. `folderColumns` must all be there. */
export function targetIn(fields: Field[], declared: Declared | undefined, folderColumns: string[]): Target {
  const fromFolders = folderColumns.map((name) => {
    const field = fieldNamed(fields, name)
    if (!field)
      throw new FirnError(`the folders give the column ${name}, which the table lacks; add it to the table first`)
    if (!isPrimitive(field.type))
      throw new UsageError(`the folders give the column ${name}, which therefore cannot be a ${typeName(field.type)}`)
    return field
  })
  const limits = new Map<number, TypeLimit>()
  const picked = declared ? pick(declared, fields, limits) : []
  if (!listsFileColumns(declared, folderColumns)) return { fields, limits, leavesOutOthers: false }
  const all = [...picked, ...fromFolders.filter(({ id }) => !picked.some((field) => field.id === id))]
  checkNoneRequired(fields, all)
  return { fields: all, limits, leavesOutOthers: true }
}
