import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import type { ObjectStore } from '../base/object-store.ts'
import type { Codec } from '../compression/codecs.ts'
import type { ContentFile } from '../iceberg/manifest/types.ts'
import { formatJson } from '../iceberg/metadata/json.ts'
import type { TableMetadata } from '../iceberg/metadata/table-metadata.ts'
import { metricsModes } from '../iceberg/metrics.ts'
import type { Properties } from '../iceberg/properties.ts'
import { CODECS } from '../parquet/format/constants.ts'
import type { MergeRequest, MergeResult } from '../parquet/merge-types.ts'
import { FileBytes, openParquet } from '../parquet/read/input-file.ts'
import type { SchemaNode } from '../parquet/schema.ts'
import { AvroOutputs } from './avro/avro-outputs.ts'
import { bloomSettings } from './bloom-settings.ts'
import { CODEC_PROPERTY, outputMetrics, writeSettings } from './parquet-layout.ts'

export type WrittenFile = Omit<ContentFile, 'content' | 'specId' | 'partition'>

/** Runs the page engine with these parts of its request. */
type Engine = (
  store: ObjectStore,
  target: Pick<MergeRequest, 'schema' | 'settings' | 'fileBytes' | 'nextLocation' | 'verify'>,
) => Promise<MergeResult>

interface Destination {
  store: ObjectStore
  planContext: Pick<MergeRequest, 'verify'>
  group: { files: { path: string; size: number; isAvro?: boolean }[]; outputBytes: number }
  metadata: TableMetadata
  nextLocation(suffix: string): string
}

export function outputFormat(properties: Properties): 'parquet' | 'avro' {
  const format = properties.get('write.format.default')?.trim().toLowerCase() ?? 'parquet'
  if (format === 'parquet' || format === 'avro') return format
  throw new UnsupportedError(`write.format.default is ${format}, and firn writes only Parquet and Avro`)
}

/** Where a table names no codec, Java writes gzip and PyIceberg zstd. Its newest file tells which it has. */
async function unstatedCodec(store: ObjectStore, { files }: Destination['group']): Promise<Codec> {
  const newest = files.findLast(({ isAvro }) => !isAvro)
  try {
    const file = newest && (await openParquet(await FileBytes.openTail(store, newest.path, newest.size)))
    return file && CODECS[file.footer.rowGroups[0]?.chunks[0].codec] === 'ZSTD' ? 'ZSTD' : 'GZIP'
  } catch (error) {
    // The merge meets the same file, and says what is wrong with it.
    if (error instanceof FormatError || error instanceof UnsupportedError) return 'GZIP'
    throw error
  }
}

/** Has the engine write a group's data files in the table's format. */
export async function writeDataFiles(
  { store, planContext, group, metadata, nextLocation }: Destination,
  schema: SchemaNode[],
  engine: Engine,
): Promise<Omit<MergeResult, 'outputs'> & { files: WrittenFile[] }> {
  const { properties } = metadata
  const format = outputFormat(properties)
  const header = { 'iceberg.schema': formatJson(metadata.schema.json) }
  const target = {
    schema,
    fileBytes: group.outputBytes,
    nextLocation: () => nextLocation(`.${format}`),
    verify: planContext.verify,
  }
  if (format === 'parquet') {
    const fallback = properties.has(CODEC_PROPERTY) ? undefined : await unstatedCodec(store, group)
    const { outputs, ...result } = await engine(store, {
      ...target,
      settings: { ...writeSettings(properties, header, fallback), bloomFilters: bloomSettings(metadata).filters },
    })
    const modes = metricsModes(metadata)
    const files = outputs.map((output) => {
      const { location: path, size, rowCount: recordCount, rowGroupOffsets: splitOffsets } = output
      return { path, format: 'PARQUET', size, recordCount, splitOffsets, ...outputMetrics(modes, output) }
    })
    return { ...result, files }
  }

  const avro = new AvroOutputs(store, { ...target, properties, header })
  try {
    const { skipped, pages } = await engine(avro.store, { ...target, ...avro.transit })
    // Like Java's, they get no column metrics.
    const files = (await avro.finish()).map(({ location, size, rowCount }) => ({
      path: location,
      format: 'AVRO',
      size,
      recordCount: rowCount,
    }))
    return {
      skipped,
      pages: { spliced: 0, remapped: 0, recoded: pages.spliced + pages.remapped + pages.recoded },
      files,
    }
  } catch (error) {
    await avro.abort()
    throw error
  }
}
