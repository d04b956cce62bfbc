// Chooses the codec and level of new Parquet files.
import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { clamped, integer, oneOf, type ValueKind } from '../base/quantities.ts'
import type { Codec } from '../compression/codecs.ts'
import { type Properties, property } from '../iceberg/properties.ts'
import { CODECS } from '../parquet/format/constants.ts'
import { FileBytes, openParquet } from '../parquet/read/input-file.ts'
import { sumOf } from '../parquet/sum.ts'
import { formatOf, type RecordedFile } from './recorded-file.ts'

type StoredFile = Omit<RecordedFile, 'rows'> & { rows?: number }

const CODEC_PROPERTY = 'write.parquet.compression-codec'
export const LEVEL_PROPERTY = 'write.parquet.compression-level'

/** The names that mean one codec to every writer. */
const PLAIN_NAMES = {
  uncompressed: 'UNCOMPRESSED',
  none: 'UNCOMPRESSED',
  snappy: 'SNAPPY',
  gzip: 'GZIP',
  brotli: 'BROTLI',
  lz4_raw: 'LZ4_RAW',
  zstd: 'ZSTD',
} as const satisfies Record<string, Codec>
const codecName = oneOf(...(Object.keys(PLAIN_NAMES) as (keyof typeof PLAIN_NAMES)[]), 'lz4', 'lzo')

/** Java passes gzip's level to Hadoop, which takes these names for -1 to 9. */
const ZLIB_LEVELS =
  'default_compression no_compression best_speed two three four five six seven eight best_compression'.split(' ')

const zlibPlace = (text = ''): number => ZLIB_LEVELS.indexOf(text.trim().toLowerCase())

/** Returns the table's codec. Where writers differ on what the property means, the inputs' codec decides. */
export function codecOf(properties: Properties, input?: Codec, warnings?: string[]): Codec {
  const name = property(properties, CODEC_PROPERTY, codecName)
  // Java writes Hadoop's framing, which DuckDB 1.x cannot read. Others write LZ4_RAW, which Trino cannot.
  if (name === 'lz4') return input === 'LZ4' ? 'LZ4' : 'LZ4_RAW'
  if (name === 'lzo') warnings?.push(`the table property ${CODEC_PROPERTY} has no effect: firn does not write LZO`)
  else if (name) return PLAIN_NAMES[name]
  // The inputs' own codec lets their pages be spliced, but not in Hadoop's framing. Java's is gzip, as are these levels.
  return input && input !== 'LZ4' && zlibPlace(properties.get(LEVEL_PROPERTY)) < 0 ? input : 'GZIP'
}

/** Finds the codec of these files, oldest first, but only if it can change what `codecOf` returns. */
export async function inputCodec(
  store: ObjectStore,
  properties: Properties,
  inputs: StoredFile[],
): Promise<Codec | undefined> {
  const files = inputs.filter((file) => formatOf(file) === 'parquet')
  const newest = files.at(-1)
  if (!newest || codecOf(properties, 'LZ4') === codecOf(properties, 'ZSTD')) return undefined
  const codec = await codecIn(store, newest)
  const isUnstated = codecOf(properties, 'ZSTD') === 'ZSTD'
  if (!isUnstated || isStrongAndCommon(codec)) return codec
  // A few odd files must not make the others' rows larger, or harder to read.
  const others = [...new Set([middleByRows(files), files[0]])].filter((file) => file !== newest)
  const codecs = await Promise.all(others.map((file) => codecIn(store, file)))
  return codecs.every((each) => each === codec) ? codec : codecs.find(isStrongAndCommon)
}

function isStrongAndCommon(codec: Codec | undefined): boolean {
  return codec === 'ZSTD' || codec === 'GZIP'
}

function middleByRows(files: StoredFile[]): StoredFile {
  let before = sumOf(files, ({ rows = 0 }) => rows) / 2
  for (const file of files) {
    before -= file.rows ?? 0
    if (before <= 0) return file
  }
  return files[0]
}

async function codecIn(store: ObjectStore, { path, size }: StoredFile): Promise<Codec | undefined> {
  try {
    const { footer } = await openParquet(await FileBytes.openTail(store, path, size))
    return CODECS[footer.rowGroups[0]?.chunks[0].codec]
  } catch (error) {
    // The merge meets the same file, and says what is wrong with it.
    if (error instanceof FormatError || error instanceof UnsupportedError) return undefined
    throw error
  }
}

const gzipLevel: ValueKind<number> = {
  takes: 'a level of at most 9 for gzip',
  placeholder: 'level',
  parse(text) {
    const named = zlibPlace(text)
    const level = named >= 0 ? named - 1 : integer(-1).parse(text)
    return level !== undefined && level <= 9 ? level : undefined
  },
}

/** As their libraries do, zstd and Brotli take a level beyond their range for the nearest one. */
const LEVELS: Partial<Record<Codec, ValueKind<number>>> = {
  GZIP: gzipLevel,
  ZSTD: clamped(-131_072, 22),
  BROTLI: clamped(0, 11),
}

/** Reads a compression level. A codec that has no levels ignores the property. */
export function compressionLevel(properties: Properties, name: string, codec: Codec): number | undefined {
  const kind = LEVELS[codec]
  return kind && property(properties, name, kind)
}
