import { integer, size, type ValueKind } from '../base/quantities.ts'
import { VERSION } from '../base/version.ts'
import type { Codec } from '../compression/codecs.ts'
import { type Properties, property, switchProperty } from '../iceberg/properties.ts'
import { LIMITS } from '../parquet/limits.ts'
import type { WriteSettings } from '../parquet/merge-types.ts'
import { codecOf, compressionLevel, LEVEL_PROPERTY } from './parquet-codec.ts'

const MIB = 1024 * 1024
// Beyond these, firn could not read a page of its own.
const MAX_PAGE_ROWS = LIMITS.pageEntries / 4
const MAX_DICTIONARY_BYTES = LIMITS.pageBytes / 2

/** Java also takes the names of parquet-java's writer versions. */
const pageVersion: ValueKind<1 | 2> = {
  takes: 'v1 or v2',
  placeholder: 'version',
  parse: (text) => ([1, 2] as const).find((n) => [`v${n}`, `parquet_${n}_0`].includes(text.trim().toLowerCase())),
}

/** Reads the table's `write.parquet.*` properties, with Iceberg's defaults. `input` is the inputs' codec. */
export function writeSettings(
  properties: Properties,
  keyValueMetadata: Record<string, string>,
  input?: Codec,
  warnings?: string[],
): WriteSettings {
  const read = <T>(suffix: string, kind: ValueKind<T>) => property(properties, `write.parquet.${suffix}`, kind)
  const codec = codecOf(properties, input, warnings)
  const dictionaryBytes = read('dict-size-bytes', size())
  return {
    codec,
    compressionLevel: compressionLevel(properties, LEVEL_PROPERTY, codec),
    rowGroupBytes: read('row-group-size-bytes', size()) ?? 128 * MIB,
    limitsDecodedBytes: switchProperty(properties, 'write.parquet.row-group-size-track-uncompressed'),
    leastRows: read('row-group-check-min-record-count', integer()) ?? 100,
    pageBytes: read('page-size-bytes', size()) ?? MIB,
    pageRowLimit: Math.min(read('page-row-limit', integer()) ?? 20_000, MAX_PAGE_ROWS),
    pageVersion: read('page-version', pageVersion),
    dictionaryBytes: Math.min(dictionaryBytes ?? 2 * MIB, MAX_DICTIONARY_BYTES),
    grownDictionaryBytes: dictionaryBytes === undefined ? 32 * MIB : undefined,
    usesDictionaries: switchProperty(properties, 'parquet.enable.dictionary', true),
    createdBy: `firn version ${VERSION}`,
    keyValueMetadata,
  }
}

/** Lowers the sizes that decide a writer's memory, for one that can hold a row group of at most `bytes`. */
export function withinRowGroup(settings: WriteSettings, bytes = Number.POSITIVE_INFINITY): WriteSettings {
  const { rowGroupBytes, pageBytes, dictionaryBytes, grownDictionaryBytes } = settings
  return {
    ...settings,
    rowGroupBytes: Math.min(rowGroupBytes, bytes),
    pageBytes: Math.min(pageBytes, bytes / 8),
    dictionaryBytes: Math.min(dictionaryBytes, bytes / 8),
    grownDictionaryBytes: grownDictionaryBytes && Math.min(grownDictionaryBytes, bytes / 4),
  }
}
