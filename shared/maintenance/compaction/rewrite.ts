import { FirnError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { contentLocation } from '../../iceberg/locations.ts'
import { storeFile } from '../../iceberg/manifest/stored-file.ts'
import { Content } from '../../iceberg/manifest/types.ts'
import { formatJson } from '../../iceberg/metadata/json.ts'
import { specOf } from '../../iceberg/metadata/table-metadata.ts'
import { metricsModes } from '../../iceberg/metrics.ts'
import { restoreTuple } from '../../iceberg/partition.ts'
import { mergeParquet } from '../../parquet/merge.ts'
import { outputMetrics, parquetSchema, writeSettings } from '../parquet-layout.ts'
import { definitionOf } from './job.ts'
import type { CompactionJob, FileGroup, GroupResult } from './types.ts'

/** Sizes only foretell what a rewrite gains. Committing one that gained nothing would start the same one again. */
function hasGained(purpose: FileGroup['purpose'], inputs: { size: number }[], outputs: { size: number }[]): boolean {
  const largest = (files: { size: number }[]): number => files.reduce((most, { size }) => Math.max(most, size), 0)
  if (purpose === 'rewrite' || outputs.length < inputs.length) return true
  return purpose === 'split' && largest(outputs) < largest(inputs)
}

/** Writes a group's new files. The table does not change, and a replay writes under new names. */
export async function rewriteGroup(
  { store, random }: Pick<Ports, 'store' | 'random'>,
  job: CompactionJob,
  group: FileGroup,
  onProgress?: (inputBytes: number) => void,
): Promise<GroupResult> {
  const metadata = definitionOf(job)
  const spec = specOf(metadata, group.specId)
  const partition = restoreTuple(spec, group.tuple)
  const prefix = `firn-${random.uuid()}`
  let outputCount = 0

  const { outputs, skipped, pages } = await mergeParquet(store, {
    schema: parquetSchema(metadata.schema.fields),
    inputs: group.files.map(({ path, size, rows, nanCounts }) => ({
      location: path,
      size,
      rowCount: rows,
      nanCounts: new Map(nanCounts),
    })),
    settings: writeSettings(metadata.properties, { 'iceberg.schema': formatJson(metadata.schema.json) }),
    fileBytes: group.outputBytes,
    nextLocation: () =>
      contentLocation(metadata, spec, partition, `${prefix}-${String(++outputCount).padStart(5, '0')}.parquet`),
    verify: job.verify,
    onProgress,
  })

  const skippedPaths = new Set(skipped.map(({ location }) => location))
  const merged = group.files.filter(({ path }) => !skippedPaths.has(path))
  const rowsIn = merged.reduce((sum, { rows }) => sum + rows, 0)
  const rowsOut = outputs.reduce((sum, { rowCount }) => sum + rowCount, 0)
  if (rowsIn !== rowsOut) throw new FirnError(`${job.table}: a rewrite read ${rowsIn} rows but wrote ${rowsOut}`)

  const result: GroupResult = {
    version: 1,
    partition: group.partition,
    specId: group.specId,
    tuple: group.tuple,
    replaced: [],
    outputs: [],
    unusedOutputs: [],
    leftAlone: skipped.map(({ location, reason }) => ({ subject: location, reason })),
    pages,
  }
  if (!hasGained(group.purpose, merged, outputs)) {
    const noGain = {
      subject: group.partition || job.table,
      reason: 'a rewrite left its files no better than they were',
    }
    const leftAlone = skipped.length > 0 ? result.leftAlone : [noGain]
    return { ...result, leftAlone, unusedOutputs: outputs.map(({ location }) => location) }
  }

  const modes = metricsModes(metadata)
  return {
    ...result,
    replaced: merged.map(({ path, size, rows, sequenceNumber }) => ({ path, size, rows, sequenceNumber })),
    outputs: outputs.map((output) =>
      storeFile(metadata, {
        content: Content.data,
        path: output.location,
        format: 'PARQUET',
        specId: spec.id,
        partition,
        recordCount: output.rowCount,
        size: output.size,
        splitOffsets: output.rowGroupOffsets,
        sortOrderId: 0,
        ...outputMetrics(modes, output),
      }),
    ),
  }
}
