// The formats of data and delete files. The page engine works on Parquet, so others are converted on the way.

import { UnsupportedError } from '../base/errors.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { formatJson } from '../iceberg/metadata/json.ts'
import { type OutputFormat, outputFormatOf } from '../iceberg/output-format.ts'
import type { Properties } from '../iceberg/properties.ts'
import type { FileInput, MergeResult, Sink } from '../parquet/merge-types.ts'
import { FileBytes, heldParquetBytes } from '../parquet/read/input-file.ts'
import type { SchemaNode } from '../parquet/schema.ts'
import { openAvro } from './avro/avro-inputs.ts'
import { AvroSink, checkAvroOutput } from './avro/avro-sink.ts'
import type { DataSink, Destination, WrittenFile } from './data-sink.ts'
import { orcOpener, type TableReading } from './orc/orc-inputs.ts'
import { parquetSink } from './parquet-sink.ts'
import { formatOf, type RecordedFile } from './recorded-file.ts'
import { heldTransitBytes } from './transit.ts'

interface FormatReader {
  opener(store: ObjectStore, file: RecordedFile, table: TableReading): FileInput['open']
  /** Estimates the memory that `open` takes for a file of this size. */
  heldBytes(size: number): number
}

interface FormatWriter {
  /** Throws if the table cannot be written in this format. */
  checkOutput?(properties: Properties, schema: SchemaNode[]): void
  sink(destination: Destination): DataSink | Promise<DataSink>
}

/** Keyed by the lower-case name. */
const READERS: Record<string, FormatReader> = {
  parquet: {
    opener: (store, file) => (allocate) => FileBytes.open(store, file.path, file.size, allocate),
    heldBytes: heldParquetBytes,
  },
  avro: { opener: (store, file) => (allocate) => openAvro(store, file, allocate), heldBytes: heldTransitBytes },
  orc: { opener: orcOpener, heldBytes: heldTransitBytes },
}

/** The name is also the files' extension. */
const WRITERS: Record<OutputFormat, FormatWriter> = {
  parquet: { sink: parquetSink },
  avro: { checkOutput: checkAvroOutput, sink: (to) => new AvroSink(to) },
}

export const FORMAT_NAMES = 'Parquet, Avro and ORC'

export function isKnownFormat(name: string): boolean {
  return Object.hasOwn(READERS, name.toLowerCase())
}

/** Describes a file to the page engine, with the `open` of its format. A data file needs its `table`. */
export function fileInput(store: ObjectStore, file: RecordedFile, table: TableReading = {}): FileInput {
  const { path, size, rows } = file
  const format = formatOf(file)
  if (!isKnownFormat(format)) throw new UnsupportedError(`${path} is ${format}, and firn reads only ${FORMAT_NAMES}`)
  const { opener, heldBytes } = READERS[format]
  return {
    location: path,
    size,
    rowCount: rows,
    heldBytes: heldBytes(size),
    open: opener(store, file, table),
  }
}

/** Returns the writer of the table's output format, with its name and the setting that gives it. */
export function outputFormat(properties: Properties, chosen?: OutputFormat) {
  const { name, setting } = outputFormatOf(properties, chosen)
  return { ...WRITERS[name], name, setting }
}

/** Runs `write` on a sink for the table's output format, and returns the data files that came of it. */
export async function writeDataFiles(
  to: Omit<Destination, 'header' | 'nextLocation'> & { nextLocation(suffix: string): string; format?: OutputFormat },
  write: (sink: Sink) => Promise<MergeResult>,
): Promise<Omit<MergeResult, 'outputs'> & { files: WrittenFile[] }> {
  const format = outputFormat(to.metadata.properties, to.format)
  const header = { 'iceberg.schema': formatJson(to.metadata.schema.json) }
  const sink = await format.sink({ ...to, header, nextLocation: () => to.nextLocation(`.${format.name}`) })
  try {
    const result = await write(sink)
    return { skipped: result.skipped, ...(await sink.finish(result)) }
  } catch (error) {
    await sink.abort?.()
    throw error
  }
}
