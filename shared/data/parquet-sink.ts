import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import type { Codec } from '../compression/codecs.ts'
import { metricsModes } from '../iceberg/metrics.ts'
import { CODECS } from '../parquet/format/constants.ts'
import { storedFile } from '../parquet/outputs.ts'
import { FileBytes, openParquet } from '../parquet/read/input-file.ts'
import { bloomSettings } from './bloom-settings.ts'
import type { DataSink, Destination } from './data-sink.ts'
import { CODEC_PROPERTY, outputMetrics, writeSettings } from './parquet-layout.ts'
import { formatOf } from './recorded-file.ts'

/** Picks the codec for a table that names none: Java writes gzip and PyIceberg zstd, so the newest input decides. */
async function unstatedCodec({ store, inputs }: Destination): Promise<Codec> {
  const newest = inputs.findLast((file) => formatOf(file) === 'parquet')
  try {
    const file = newest && (await openParquet(await FileBytes.openTail(store, newest.path, newest.size)))
    return file && CODECS[file.footer.rowGroups[0]?.chunks[0].codec] === 'ZSTD' ? 'ZSTD' : 'GZIP'
  } catch (error) {
    // The merge meets the same file, and says what is wrong with it.
    if (error instanceof FormatError || error instanceof UnsupportedError) return 'GZIP'
    throw error
  }
}

/** Stores the engine's files as they are, and describes them with the table's column metrics. */
export async function parquetSink(destination: Destination): Promise<DataSink> {
  const { store, metadata, header, fileBytes, verify, nextLocation } = destination
  const { properties } = metadata
  const fallback = properties.has(CODEC_PROPERTY) ? undefined : await unstatedCodec(destination)
  const paths: string[] = []
  return {
    settings: { ...writeSettings(properties, header, fallback), bloomFilters: bloomSettings(metadata).filters },
    fileBytes,
    verify,
    begin() {
      paths.push(nextLocation())
      return storedFile(store, paths[paths.length - 1])
    },
    async finish({ outputs, pages }) {
      const modes = metricsModes(metadata)
      const files = outputs.map((output, i) => {
        const { size, rowCount: recordCount, rowGroupOffsets: splitOffsets } = output
        return { path: paths[i], format: 'PARQUET', size, recordCount, splitOffsets, ...outputMetrics(modes, output) }
      })
      return { pages, files }
    },
  }
}
