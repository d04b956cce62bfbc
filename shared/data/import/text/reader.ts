// CSV and JSON lines as the source of an import.
import { constants, gunzipSync } from 'node:zlib'
import { FileError, FirnError, UnsupportedError } from '../../../base/errors.ts'
import { isGzip } from '../../../base/metadata-text.ts'
import { withFreshIds } from '../../../iceberg/schema-text.ts'
import type { Batch } from '../../../parquet/batch.ts'
import { convertedFile } from '../../../parquet/converted-file.ts'
import { FileBytes } from '../../../parquet/read/input-file.ts'
import { sumOf } from '../../../parquet/sum.ts'
import { type Run, writeRuns } from '../../../parquet/write-runs.ts'
import { parquetSchema } from '../../parquet-layout.ts'
import { TRANSIT_SETTINGS } from '../../transit.ts'
import type { ReadOptions, SourceFile, SourceReader, Target } from '../source-reader.ts'
import { readBlocks } from './blocks.ts'
import { shown } from './cells.ts'
import { ColumnError, Columns } from './columns.ts'
import { resolveCsvOptions } from './csv-dialect.ts'
import { csvRows } from './csv-rows.ts'
import { csvInference } from './infer-csv.ts'
import { jsonInference } from './infer-json.ts'
import { jsonRows, type OnUnknown } from './json-rows.ts'
import { offsetsOf } from './times.ts'

type TextFormat = 'csv' | 'json'

/** Rows go to the writer once they take this much, from however many files. */
const RUN_BYTES = 1024 * 1024
/** The largest Parquet form of one file to keep for the sort. A larger one is made twice. */
const KEPT_BYTES = 48 * 1024 * 1024
/** Keys may be data, and then there is no end to them. */
const MAX_NAMED_UNKNOWNS = 20
/** So few bytes cannot inflate to more than a few megabytes. */
const SNIFFED_BYTES = 4096

function unknownsOf({ leavesOutOthers }: Target, warn: ReadOptions['warn']): OnUnknown {
  const named = new Set<string>()
  return (path) => {
    if (!leavesOutOthers)
      throw new ColumnError(
        shown(path),
        'the table has no such column. Add it, or list the columns to import with --schema',
      )
    if (named.size > MAX_NAMED_UNKNOWNS || named.has(path)) return
    named.add(path)
    if (named.size > MAX_NAMED_UNKNOWNS)
      warn('The files have more columns that the schema lacks, and those are left out too.')
    else warn(`The files have a column ${shown(path)} that the schema lacks, so it is left out.`)
  }
}

async function* runsOf(
  format: TextFormat,
  files: SourceFile[],
  target: Target,
  options: ReadOptions,
): AsyncGenerator<Run> {
  const columns = new Columns(target, options.timeZone)
  const onUnknown = unknownsOf(target, options.warn)
  const begin = (format === 'csv' ? csvRows : jsonRows)(columns, options, onUnknown)
  const total = sumOf(files, ({ size }) => size)
  for await (const used of readBlocks(files, options, begin))
    if (columns.bytes >= RUN_BYTES) yield { batches: columns.take(), upcomingShare: (total - used) / used }
  if (columns.rows > 0) yield { batches: columns.take(), upcomingShare: 0 }
}

/** Returns the reader of a format. Options that cannot be followed throw a `UsageError` at once. */
export function textReader(format: TextFormat, typed: ReadOptions): SourceReader {
  const options = { ...typed, csv: resolveCsvOptions(typed.csv) }
  offsetsOf(options.timeZone)
  return {
    async inferFields(files) {
      const inference = format === 'csv' ? csvInference(options) : jsonInference()
      for await (const _ of readBlocks(files, options, inference.begin));
      const fields = inference.fields()
      if (fields.length === 0) throw new FirnError('the files have no values to infer columns from. Give --schema')
      return withFreshIds(fields)
    },

    write: (files, target, sink) =>
      writeRuns(parquetSchema(target.fields), runsOf(format, files, target, options), sink),

    /** The sort must know the number of rows beforehand, so the file is read once to count and check them. */
    async inputOf(file, target) {
      const { location, size } = file
      async function* runs(): AsyncGenerator<Batch[]> {
        for await (const { batches } of runsOf(format, [file], target, { ...options, onProgress: undefined }))
          yield batches
      }
      let rowCount = 0
      for await (const batches of runs()) rowCount += batches[0].rows
      const convert = () =>
        convertedFile({ location, fields: parquetSchema(target.fields), runs }, TRANSIT_SETTINGS, KEPT_BYTES).catch(
          (cause) => {
            // The page engine would skip the file.
            throw cause instanceof UnsupportedError ? new FileError(location, cause.message, { cause }) : cause
          },
        )
      const open = async () => FileBytes.toConvert(undefined, convert)
      return { location, size, rowCount, isCountSure: true, heldBytes: Math.min(size, KEPT_BYTES), open }
    },
  }
}

/** Tells the format of a text file from its first bytes, which may be gzipped. */
export function textFormatOf(firstBytes: Uint8Array): TextFormat {
  let start = firstBytes.subarray(0, SNIFFED_BYTES)
  try {
    if (isGzip(start)) start = gunzipSync(start, { finishFlush: constants.Z_SYNC_FLUSH })
  } catch {
    // Reading the file will name the damage.
  }
  return /^\s*(\[\s*)?\{\s*["}]/.test(new TextDecoder().decode(start)) ? 'json' : 'csv'
}
