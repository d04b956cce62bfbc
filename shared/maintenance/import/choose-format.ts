// Finds the format of a source: by its files' names or, since Hive's have no extension, by the first file's bytes.
import { FirnError } from '../../base/errors.ts'
import type { LeftAlone } from '../../base/left-alone.ts'
import { nameOf } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { SourceFormat } from '../../data/import/source-reader.ts'
import { textFormatOf } from '../../data/import/text/reader.ts'
import type { ListedFile } from './list-source.ts'

const EXTENSIONS = new Map<string, SourceFormat>([
  ['csv', 'csv'],
  ['tsv', 'csv'],
  ['json', 'json'],
  ['jsonl', 'json'],
  ['ndjson', 'json'],
  ['parquet', 'parquet'],
  ['parq', 'parquet'],
  ['orc', 'orc'],
  ['avro', 'avro'],
])

const HEAD_BYTES = 4096

export function extensionOf(location: string): string {
  return /\.(\w+?)(\.(gz|gzip|bz2|zst|lz4|snappy|deflate))?$/i.exec(nameOf(location))?.[1].toLowerCase() ?? ''
}

const namedFormat = ({ location }: ListedFile): SourceFormat | undefined => EXTENSIONS.get(extensionOf(location))

async function formatByContent(store: ObjectStore, { location, size }: ListedFile): Promise<SourceFormat> {
  const head = await store.readRange(location, 0, HEAD_BYTES)
  const start = Buffer.from(head).toString('latin1', 0, 64)
  if (start.startsWith('Obj\x01') && Buffer.from(head).includes('avro.')) return 'avro'
  // Text may begin with these letters too, so the file must also end in them.
  const end = Buffer.from(await store.readRange(location, Math.max(size - 4, 0), 4)).toString('latin1')
  if (/^PAR[1E]/.test(start) && start.startsWith(end)) return 'parquet'
  return start.startsWith('ORC') && end.startsWith('ORC') ? 'orc' : textFormatOf(head)
}

/** Throws if the files' names disagree. */
export async function detectFormat(store: ObjectStore, files: ListedFile[]): Promise<SourceFormat> {
  const first = files.find(namedFormat)
  const format = first && namedFormat(first)
  if (!format) return formatByContent(store, files[0])
  const other = files.find((file) => (namedFormat(file) ?? format) !== format)
  if (!other) return format
  throw new FirnError(
    `the source mixes formats, as in ${first.location} and ${other.location}; import one at a time, with --format`,
  )
}

/** Sets aside the files that are named for another format, unless none is named for this one. */
export function withoutOtherFormats(all: ListedFile[], wanted: ListedFile[], format: SourceFormat) {
  const isMixed = all.some((file) => namedFormat(file) === format)
  const isOther = (file: ListedFile): boolean => isMixed && (namedFormat(file) ?? format) !== format
  const reason = `its name is of another format than ${format}`
  const others = wanted.filter(isOther).map(({ location }): LeftAlone => ({ subject: location, reason }))
  return { files: wanted.filter((file) => !isOther(file)), others }
}
