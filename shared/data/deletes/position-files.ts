// Reads and writes position delete files.
import { viewOf } from '../../base/bytes.ts'
import { DamagedFileError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { RowSet } from '../../base/row-set.ts'
import { DELETE_PATH_ID, DELETE_POSITION_ID } from '../../iceberg/deletes/delete-index.ts'
import { MetricMap } from '../../iceberg/manifest/metric-map.ts'
import type { Properties } from '../../iceberg/properties.ts'
import type { Field } from '../../iceberg/schema.ts'
import type { ColumnSlice, RowSlice } from '../../parquet/slices.ts'
import { fixedValues, LENGTH_BYTES, startOf } from '../../parquet/values.ts'
import type { WrittenFile } from '../data-sink.ts'
import { parquetSchema } from '../parquet-layout.ts'
import type { DeleteFile } from './delete-file.ts'
import { readAhead } from './read-ahead.ts'
import { type NewDeleteFile, writeDeleteFile } from './write-delete-file.ts'

const FIELDS: Field[] = [
  { id: DELETE_PATH_ID, name: 'file_path', required: true, type: { kind: 'string' } },
  { id: DELETE_POSITION_ID, name: 'pos', required: true, type: { kind: 'long' } },
]
const SLICE_ROWS = 20_000
const NO_POSITION = 'a position delete has no position'

/** The rows from `from` to `to` of a slice, which all name one data file. */
interface Run {
  dataFile: string
  from: number
  to: number
}

/** Splits a slice into runs of one path. Rows are sorted by path, so a string is made only where it changes. */
function runsOf(location: string, { values, picks }: ColumnSlice): Run[] {
  const bytes = Buffer.from(values.bytes.buffer, values.bytes.byteOffset, values.bytes.length)
  const runs: Run[] = []
  let [runStart, runEnd] = [0, 0]
  for (let row = 0; row < picks.length; row++) {
    if (picks[row] < 0) throw new DamagedFileError(location, 'a position delete has no path')
    const start = startOf(values, picks[row])
    const end = startOf(values, picks[row] + 1)
    if (row > 0 && (start === runStart || bytes.compare(bytes, runStart, runEnd, start, end) === 0))
      runs[runs.length - 1].to++
    else {
      runs.push({ dataFile: bytes.toString('utf8', start + LENGTH_BYTES, end), from: row, to: row + 1 })
      ;[runStart, runEnd] = [start, end]
    }
  }
  return runs
}

function readAll(store: ObjectStore, files: readonly DeleteFile[], fields: Field[]): ReturnType<typeof readAhead> {
  // Some writers declare both columns optional.
  const schema = parquetSchema(fields.map((field) => ({ ...field, required: false })))
  return readAhead(store, files, () => schema)
}

/** Reads the data files that a position delete file really names. */
export async function namedDataFiles(store: ObjectStore, file: DeleteFile): Promise<Set<string>> {
  const paths = new Set<string>()
  for await (const { slices } of readAll(store, [file], FIELDS.slice(0, 1))) {
    for await (const { columns } of slices) for (const run of runsOf(file.path, columns[0])) paths.add(run.dataFile)
  }
  return paths
}

/** Adds each position to the set that `rowsOf` gives for its data file, where it gives one. */
export async function readPositions(
  store: ObjectStore,
  files: readonly DeleteFile[],
  rowsOf: (file: DeleteFile, dataFile: string) => RowSet | undefined,
): Promise<void> {
  for await (const { file, slices } of readAll(store, files, FIELDS)) {
    for await (const { columns } of slices) {
      const { values, picks } = columns[1]
      const view = viewOf(values.bytes)
      for (const { dataFile, from, to } of runsOf(file.path, columns[0])) {
        const rows = rowsOf(file, dataFile)
        for (let row = from; rows && row < to; row++) {
          if (picks[row] < 0) throw new DamagedFileError(file.path, NO_POSITION)
          rows.add(view.getUint32(picks[row] * 8, true) + view.getInt32(picks[row] * 8 + 4, true) * 2 ** 32)
        }
      }
    }
  }
}

function* slicesOf(dataFile: string, rows: RowSet): Generator<RowSlice> {
  const path = Buffer.concat([Buffer.alloc(LENGTH_BYTES), Buffer.from(dataFile)])
  path.writeUInt32LE(path.length - LENGTH_BYTES)
  const paths = { count: 1, width: 0, bytes: path, offsets: Int32Array.of(0, path.length) }
  const positions = rows.positions()
  for (let left = rows.count; left > 0; left -= SLICE_ROWS) {
    const length = Math.min(left, SLICE_ROWS)
    const longs = BigInt64Array.from({ length }, () => BigInt(positions.next().value))
    const columns = [
      { values: paths, picks: new Int32Array(length) },
      { values: fixedValues(new Uint8Array(longs.buffer), 8), picks: Int32Array.from({ length }, (_, i) => i) },
    ]
    yield { rows: length, columns }
  }
}

/** Writes rows that are sorted by path and position. The bounds are untruncated, as readers learn the files from them. */
async function writeSlices(
  store: ObjectStore,
  properties: Properties,
  content: Omit<NewDeleteFile, 'header' | 'schema'>,
): Promise<WrittenFile> {
  const request = { ...content, header: { 'delete-type': 'position' }, schema: parquetSchema(FIELDS) }
  const { file, output } = await writeDeleteFile(store, properties, request)
  const bounds = (end: 'min' | 'max'): MetricMap<Uint8Array> =>
    MetricMap.ofBounds(
      FIELDS.flatMap(({ id }, i) => {
        const bound = output.columns[i][end]
        return bound ? [[id, bound]] : []
      }),
    )
  return { ...file, lowerBounds: bounds('min'), upperBounds: bounds('max') }
}

/** Writes the position deletes of one data file. */
export async function writePositions(
  store: ObjectStore,
  properties: Properties,
  { location, dataFile, rows }: { location: string; dataFile: string; rows: RowSet },
): Promise<WrittenFile> {
  // The reader finds the peer's size itself.
  const content = { location, peers: [{ path: dataFile, size: 0 }], slices: slicesOf(dataFile, rows) }
  return { ...(await writeSlices(store, properties, content)), referencedDataFile: dataFile }
}

/** Copies a position delete file, less its rows for some data files. At least one row must remain. */
export function copyPositions(
  store: ObjectStore,
  properties: Properties,
  { location, source, without }: { location: string; source: DeleteFile; without: ReadonlySet<string> },
): Promise<WrittenFile> {
  async function* remaining(): AsyncGenerator<RowSlice> {
    for await (const { slices } of readAll(store, [source], FIELDS)) {
      for await (const { rows, columns } of slices) {
        if (columns[1].picks.includes(-1)) throw new DamagedFileError(source.path, NO_POSITION)
        const isKept = new Uint8Array(rows)
        for (const { dataFile, from, to } of runsOf(source.path, columns[0]))
          isKept.fill(Number(!without.has(dataFile)), from, to)
        const kept = columns.map(({ values, picks }) => ({ values, picks: picks.filter((_, row) => isKept[row]) }))
        if (kept[0].picks.length > 0) yield { rows: kept[0].picks.length, columns: kept }
      }
    }
  }
  return writeSlices(store, properties, { location, peers: [source], slices: remaining() })
}
