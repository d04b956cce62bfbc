// Divides the new files into groups, each written as one run of data files, and those into waves between commits. Pure.
import { FileError, FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import type { SourceFile, Target } from '../../data/import/source-reader.ts'
import { parseCell } from '../../data/import/text/cells.ts'
import { type PartitionSpec, type PartitionTuple, partitionKey } from '../../iceberg/partition.ts'
import { type Field, isPrimitive } from '../../iceberg/schema.ts'
import { applyTransform } from '../../iceberg/transforms.ts'
import type { Value } from '../../iceberg/values.ts'
import { sumOf } from '../../parquet/sum.ts'
import { fieldNamed } from './columns.ts'
import { partitionFoldersOf } from './hive-paths.ts'
import type { ListedFile } from './list-source.ts'

export type ImportFile = ListedFile & SourceFile

export interface ImportGroup {
  files: ImportFile[]
  /** Undefined where it depends on the rows. */
  partition: PartitionTuple | undefined
}

/** Text shrinks about tenfold, so this many times the target size still fills a few files before a short last one. */
const GROUP_TARGETS = 32
const WAVE = { bytes: 256 * 1024 ** 2, groups: 500 }

function folderValue(field: Field, text: string | undefined, target: Target, timeZone?: string): Value | undefined {
  const { id, type, required } = field
  if (text === undefined && required) throw new FirnError('the column is required')
  if (text === undefined || !isPrimitive(type)) return undefined
  return type.kind === 'binary' ? Buffer.from(text) : parseCell(type, text, { limit: target.limits.get(id), timeZone })
}

/** Gives each file the values of its folders. A folder whose column is not in the target is passed over. */
export function withFolderValues(files: ListedFile[], target: Target, timeZone?: string): ImportFile[] {
  const valuesOf = ({ folders, location }: ListedFile): SourceFile['folderValues'] => {
    const values = new Map<number, Value | undefined>()
    for (const { column, text } of partitionFoldersOf(folders, location)) {
      const field = fieldNamed(target.fields, column)
      try {
        if (field) values.set(field.id, folderValue(field, text, target, timeZone))
      } catch (cause) {
        throw new FileError(location, `its folder gives no value for the column ${column}: ${messageOf(cause)}`, {
          cause,
        })
      }
    }
    return values
  }
  const known = new Map<string[], SourceFile['folderValues']>()
  return files.map((file) => {
    const folderValues = known.get(file.folders) ?? valuesOf(file)
    known.set(file.folders, folderValues)
    return { ...file, folderValues }
  })
}

function partitionOf(
  spec: PartitionSpec,
  { fields }: Target,
  { folderValues }: ImportFile,
): PartitionTuple | undefined {
  if (spec.fields.some(({ sourceId, transform }) => transform.kind !== 'void' && !folderValues.has(sourceId)))
    return undefined
  return spec.fields.map(({ sourceId, transform }) => {
    const [type, value] = [fields.find(({ id }) => id === sourceId)?.type, folderValues.get(sourceId)]
    return type && isPrimitive(type) && value !== undefined ? applyTransform(transform, type, value) : undefined
  })
}

/** Throws unless files can keep their place: readers find a folder's value only in an identity partition field. */
export function checkAdoptable(spec: PartitionSpec, target: Target, file: ImportFile): void {
  const copy = 'import without --in-place'
  if (!partitionOf(spec, target, file))
    throw new UnsupportedError(`the table's partitions do not follow from the source's folders; ${copy}`)
  const isKept = (id: number): boolean =>
    spec.fields.some(({ sourceId, transform }) => sourceId === id && transform.kind === 'identity')
  const lost = target.fields.find(({ id }) => file.folderValues.has(id) && !isKept(id))
  if (lost)
    throw new UnsupportedError(`the table is not partitioned by ${lost.name}, which only the folders hold; ${copy}`)
}

/** Cuts a list into runs that stay within the limits, or else hold one item. */
function runsOf<T>(items: T[], bytesOf: (item: T) => number, maxBytes: number, maxItems = Infinity): T[][] {
  const runs: T[][] = []
  let bytes = Number.POSITIVE_INFINITY
  for (const item of items) {
    bytes += bytesOf(item)
    if (bytes > maxBytes || runs[runs.length - 1].length >= maxItems) {
      runs.push([])
      bytes = bytesOf(item)
    }
    runs[runs.length - 1].push(item)
  }
  return runs
}

export const bytesIn = (files: { size: number }[]): number => sumOf(files, ({ size }) => size)

/** Groups files by partition. The groups of a wave are written at once, so a large one has a wave to itself. */
export function wavesOf(files: ImportFile[], spec: PartitionSpec, target: Target, fileBytes: number): ImportGroup[][] {
  const partitions = new Map<string, ImportGroup>()
  for (const file of files) {
    const partition = partitionOf(spec, target, file)
    const key = partition ? partitionKey(spec.id, partition) : ''
    if (!partitions.get(key)?.files.push(file)) partitions.set(key, { partition, files: [file] })
  }
  const groups = [...partitions.values()].flatMap((whole) =>
    runsOf(whole.files, ({ size }) => size, GROUP_TARGETS * fileBytes).map((part) => ({ ...whole, files: part })),
  )
  return runsOf(groups, (group) => bytesIn(group.files), WAVE.bytes, WAVE.groups)
}
