import { metricsModes } from '../iceberg/metrics.ts'
import { storedFile } from '../parquet/outputs.ts'
import { sumOf } from '../parquet/sum.ts'
import { columnSettings } from './column-settings.ts'
import type { DataSink, Destination } from './data-sink.ts'
import { inputCodec } from './parquet-codec.ts'
import { outputMetrics } from './parquet-layout.ts'
import { withinRowGroup, writeSettings } from './parquet-settings.ts'

/** Stores the engine's files as they are, and describes them with the table's column metrics. */
export async function parquetSink(destination: Destination): Promise<DataSink> {
  const { store, metadata, inputs, header, fileBytes, verify, nextLocation } = destination
  const { properties } = metadata
  const perColumn = columnSettings(metadata)
  const settings = writeSettings(properties, header, await inputCodec(store, properties, inputs))
  const paths: string[] = []
  return {
    settings: { ...withinRowGroup(settings, destination.maxRowGroupBytes), ...perColumn },
    fileBytes,
    verify,
    begin() {
      paths.push(nextLocation())
      return storedFile(store, paths[paths.length - 1])
    },
    async finish({ outputs, pages }) {
      const modes = metricsModes(metadata)
      // Java takes a column's metrics from its Parquet statistics, except that it counts floats itself.
      for (const [column, { kind }] of modes) {
        const isKept = kind === 'none' || column.type.kind === 'float' || column.type.kind === 'double'
        if (!isKept && perColumn.columnStatistics.get(column.id) === false) modes.set(column, { kind: 'size' })
      }
      const zeros = inputs.flatMap(({ wideZeros }) => wideZeros ?? [])
      const inputRows = sumOf(inputs, ({ rows }) => rows)
      const files = outputs.map((output, i) => {
        const { size, rowCount: recordCount, rowGroupOffsets: splitOffsets } = output
        return {
          path: paths[i],
          format: 'PARQUET',
          size,
          recordCount,
          splitOffsets,
          ...outputMetrics(modes, output, { inputs: zeros, isPartial: recordCount < inputRows }),
        }
      })
      return { pages, files }
    },
  }
}
