// Tells a file that was cut at a block's end, which is valid Avro, from one whose writer gave wrong figures. A cut lowers
// every figure at once, while a careless writer gets only some of them wrong. Pure.
import type { BlockSize } from '../../avro/container.ts'
import type { Snapshot } from '../metadata/table-metadata.ts'
import { ManifestContent, type ManifestFile, Status } from './types.ts'

/** What a manifest really holds. */
export interface Found {
  length: number
  entries: { status: number; file: { recordCount: number } }[]
}

/** The live files of one kind in a snapshot, by three witnesses. */
export interface Census {
  total: number
  listed: number
  found: number
}

/** The rows of one kind in a manifest list. */
export interface Listing {
  content: number
  rows: ManifestFile[]
  formatVersion: number
}

/** The summary's keys for the files added and removed, by `ManifestContent`. */
const CHANGES = [
  ['added-data-files', 'deleted-data-files'],
  ['added-delete-files', 'removed-delete-files'],
]

const sum = (counts: number[]): number => counts.reduce((all, each) => all + each, 0)
const isCount = (count: number | undefined): count is number => count !== undefined && count >= 0
const sumIfStated = (...counts: (number | undefined)[]): number | undefined =>
  counts.every(isCount) ? sum(counts) : undefined

/** Leaves out existing files that have neither rows nor an earlier commit. ClickHouse gives the table's total there. */
function existingFiles(row: ManifestFile): number | undefined {
  const isPhantom = row.existingRows === 0 && row.minSequenceNumber === row.sequenceNumber && Number(row.addedRows) > 0
  return isPhantom ? 0 : row.existingFiles
}

/** Counts the live files that a manifest list credibly gives these manifests. */
export function listedFiles(rows: ManifestFile[]): number {
  return rows.reduce((files, row) => files + (sumIfStated(row.addedFiles, existingFiles(row)) ?? 0), 0)
}

export function liveIn({ entries }: Found): number {
  return entries.reduce((files, { status }) => files + Number(status !== Status.deleted), 0)
}

/** Says how a manifest falls short of its row in the list, unless the row's other figures show it to be whole. */
export function shortfall(row: ManifestFile, { length, entries }: Found): string | undefined {
  const files = sumIfStated(row.addedFiles, existingFiles(row), row.deletedFiles)
  if (files !== undefined && entries.length < files)
    return `it has ${entries.length} entries, but its manifest list says ${files}`
  if (length >= row.length) return undefined
  const rows = sum(entries.map(({ file }) => file.recordCount))
  const areCountsExact =
    files === entries.length && rows === (sumIfStated(row.addedRows, row.existingRows, row.deletedRows) ?? rows)
  return areCountsExact && files > 0 ? undefined : `it has ${length} bytes, but its manifest list says ${row.length}`
}

/** Decides on a manifest that has a `shortfall`. The census is of a snapshot that lists it, if one has totals. */
export function isWhole(row: ManifestFile, found: Found, census: Census | undefined): boolean {
  const live = liveIn(found)
  // Totals say nothing of deleted entries.
  if (found.length < row.length && found.entries.length - live < (row.deletedFiles ?? 0)) return false
  const missing = listedFiles([row]) - live
  // A careless writer spoils many rows. Where one row alone has all the signs of a cut, the total may be what is wrong.
  const isLoneLoss = found.length < row.length && census && census.listed - census.found === missing && missing > 0
  if (census && census.total === census.found && !isLoneLoss) return true
  // The length may have been taken from a file that had already lost its end.
  const totalAgrees = census && (census.total === census.listed || census.total - census.found === missing)
  return found.length === row.length && !totalAgrees
}

function stated({ summary }: Snapshot, key: string): number | undefined {
  const text = summary.get(key)
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined
}

export function totalFiles(snapshot: Snapshot, content: number): number | undefined {
  return stated(snapshot, content === ManifestContent.data ? 'total-data-files' : 'total-delete-files')
}

/** Tells whether a list has fewer files of some kind than its snapshot's totals. */
export function isBelowTotals(snapshot: Snapshot, rows: ManifestFile[]): boolean {
  return Object.values(ManifestContent).some(
    (content) => listedFiles(rows.filter((row) => row.content === content)) < Number(totalFiles(snapshot, content)),
  )
}

/** Tells whether a snapshot's summary counts whatever files of one kind it removed. */
export function countsRemovals(snapshot: Snapshot, { content, rows, formatVersion }: Listing): boolean {
  const [added, removed] = CHANGES[content].map((key) => stated(snapshot, key))
  if (snapshot.summary.get('operation') === 'append' || removed) return true
  // DuckDB does not count a deletion vector that it replaces.
  if (added && content === ManifestContent.deletes && formatVersion >= 3) return false
  const statesAny = CHANGES.flat().some((key) => stated(snapshot, key))
  return statesAny && Number(totalFiles(snapshot, content)) > listedFiles(rows)
}

/**
 * Returns how many files of one kind a snapshot has by its summary and its parent's count, and the least that it can have
 * if the summary counts an added file twice.
 */
export function expectedFiles(
  snapshot: Snapshot,
  listing: Listing,
  inParent: number,
): { least: number; asStated: number } {
  const [added = 0, removed = 0] = CHANGES[listing.content].map((key) => stated(snapshot, key))
  const marked = sum(listing.rows.map((row) => (row.addedSnapshotId === snapshot.id ? (row.deletedFiles ?? 0) : 0)))
  const kept = inParent - Math.max(removed, marked)
  return { least: Math.max(kept, 0) + Math.min(added, 1), asStated: kept + added }
}

/** The sizes at which writers end a block: Avro's libraries for Python and Rust, for C++ and for Java, and firn. */
const BLOCK_BYTES = [16_000, 16_384, 64_000, 262_144]
const DUCKDB_BLOCK_RECORDS = 2048

/** Tells whether a list that seems to lack files ends as a cut one does: with no block, or with a full one. */
export function endsAbruptly(snapshot: Snapshot, content: number, blocks: BlockSize[]): boolean {
  const last = blocks.at(-1)
  const removed = stated(snapshot, CHANGES[content][1])
  // A delete of every file may leave an empty list, and the total as it was.
  if (!last) return removed === undefined || removed !== totalFiles(snapshot, content)
  const { bytes, records } = last
  if (records === DUCKDB_BLOCK_RECORDS) return true
  const isLikeTheOthers = blocks.length > 1 && blocks.every((block) => block.records === records)
  return isLikeTheOthers || BLOCK_BYTES.some((full) => bytes >= full && bytes - (2 * bytes) / records < full)
}
