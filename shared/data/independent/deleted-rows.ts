// Applies delete files by the spec's scan rules. It trusts no metrics, and takes nothing from the rewrite's own answer.
import { createHash } from 'node:crypto'
import type { ObjectStore } from '../../base/object-store.ts'
import { RowSet } from '../../base/row-set.ts'
import { DELETE_PATH_ID, DELETE_POSITION_ID } from '../../iceberg/deletes/delete-index.ts'
import { readDeletionVector } from '../../iceberg/deletes/deletion-vector.ts'
import type { Column } from '../../iceberg/schema.ts'
import type { DeleteFile } from '../deletes/delete-file.ts'
import type { Cell, Leaf } from './columns.ts'
import { type ParquetFile, type RowGroup, rowGroups } from './read.ts'

export interface DataFile extends ParquetFile {
  rows: number
  sequenceNumber: number
}

export interface DeleteSource {
  store: ObjectStore
  /** Of every schema, since a dropped column is still a key of the deletes written before. */
  columns: ReadonlyMap<number, Column>
  deleteMemoryBytes: number
}

/** Each data file's deleted rows, by its path. A file with none may be absent. */
export type DeletedRows = Map<string, RowSet>

const POSITION_LEAVES: Leaf[] = [
  [{ id: DELETE_PATH_ID, name: 'file_path', required: true, type: { kind: 'string' } }],
  [{ id: DELETE_POSITION_ID, name: 'pos', required: true, type: { kind: 'long' } }],
]
/** What a key takes in a `Map`, beside its text. */
export const KEY_OVERHEAD_BYTES = 80
/** A `Map` takes 2^24 entries. */
export const MAX_KEYS = 10_000_000
/** A longer value is held as its digest, since a dictionary may repeat it in every row. */
const MAX_SPELLED_BYTES = 128

export function textOf(bytes: Uint8Array, encoding: BufferEncoding = 'utf8'): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString(encoding)
}

/** Spells a part of a key. As in Iceberg Java, all NaNs are equal, and -0 is not 0. */
function spell(cell: Cell): string {
  if (cell instanceof Uint8Array && cell.length > MAX_SPELLED_BYTES)
    return `#${createHash('sha256').update(cell).digest('binary')}`
  if (cell instanceof Uint8Array) return `${cell.length}:${textOf(cell, 'latin1')}`
  return Object.is(cell, -0) ? '-0,' : `${cell},`
}

export function keyLeaves(columns: DeleteSource['columns'], equalityIds: number[] = []): Leaf[] {
  return equalityIds.map((id) => columns.get(id)?.ids.flatMap((i) => columns.get(i) ?? []) ?? [])
}

export function keysOf({ rows, scan }: RowGroup<unknown>, leaves: Leaf[]): string[] {
  const keys = new Array<string>(rows).fill('')
  for (const leaf of leaves.keys())
    scan(leaf, (row, cell) => {
      keys[row] += spell(cell)
    })
  return keys
}

/** Works out which rows of these files the deletes hide. `applies` can rule a delete out for a file. */
export async function deletedRows<File extends DataFile>(
  { store, columns, deleteMemoryBytes }: DeleteSource,
  files: File[],
  deletes: DeleteFile[],
  applies: (file: File, by: DeleteFile) => boolean = () => true,
): Promise<DeletedRows> {
  const deleted: DeletedRows = new Map()
  const rowsOf = ({ path, rows }: DataFile): RowSet => {
    const set = deleted.get(path) ?? new RowSet(rows)
    deleted.set(path, set)
    return set
  }
  const byPath = new Map(files.map((file) => [file.path, file]))
  const targetOf = (by: DeleteFile, path = ''): File | undefined => {
    const file = byPath.get(path)
    return file && by.sequenceNumber >= file.sequenceNumber && applies(file, by) ? file : undefined
  }
  const ofKind = (kind: DeleteFile['kind']): DeleteFile[] =>
    deletes.filter((by) => by.kind === kind && files.length > 0 && (!by.dataFile || targetOf(by, by.dataFile)))

  for (const vector of ofKind('vector')) {
    const { path, contentOffset = 0, contentSize = 0, rows } = vector
    const file = targetOf(vector, vector.dataFile)
    if (file) readDeletionVector(path, await store.readRange(path, contentOffset, contentSize), rows, rowsOf(file))
  }
  // Readers ignore position delete files where there is a vector.
  const hasVector = new Set(deleted.keys())
  for await (const { file: by, scan } of rowGroups(store, ofKind('position'), POSITION_LEAVES)) {
    const targets: (File | undefined)[] = []
    scan(0, (_, path) => targets.push(path instanceof Uint8Array ? targetOf(by, textOf(path)) : undefined))
    scan(1, (row, position) => {
      const file = targets[row]
      if (file && !hasVector.has(file.path)) rowsOf(file).add(Number(position))
    })
  }

  const equalities = ofKind('equality')
  for (const ids of new Set(equalities.map(({ equalityIds }) => String(equalityIds)))) {
    const alike = equalities.filter(({ equalityIds }) => String(equalityIds) === ids)
    const leaves = keyLeaves(columns, alike[0].equalityIds)
    const targets = files.filter((file) =>
      alike.some((by) => by.sequenceNumber > file.sequenceNumber && applies(file, by)),
    )
    if (targets.length === 0) continue
    // Keys are held up to the budget, each with its newest delete. Then the files are probed, and the next keys follow.
    const newest = new Map<string, number>()
    let bytes = 0
    const probe = async (): Promise<void> => {
      for await (const group of rowGroups(store, targets, leaves)) {
        const { file, firstRow } = group
        for (const [row, key] of keysOf(group, leaves).entries())
          if ((newest.get(key) ?? -1) > file.sequenceNumber) rowsOf(file).add(firstRow + row)
      }
      newest.clear()
      bytes = 0
    }
    for await (const group of rowGroups(store, alike, leaves)) {
      for (const key of keysOf(group, leaves)) {
        newest.set(key, Math.max(newest.get(key) ?? -1, group.file.sequenceNumber))
        bytes += key.length + KEY_OVERHEAD_BYTES
      }
      if (bytes > deleteMemoryBytes || newest.size > MAX_KEYS) await probe()
    }
    if (newest.size > 0) await probe()
  }
  return deleted
}
