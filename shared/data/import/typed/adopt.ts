// Adopts a file only if the table's readers, and a later compaction, get from it the values that a copy would have.
import { FileError, UnsupportedError } from '../../../base/errors.ts'
import { specOf, type TableMetadata } from '../../../iceberg/metadata/table-metadata.ts'
import { fileSchemaOf } from '../../../parquet/column.ts'
import { matchProjected } from '../../../parquet/column-match.ts'
import { type ColumnPlan, needsTrial, Planner } from '../../../parquet/column-plan.ts'
import { STEP, stepsOf } from '../../../parquet/decode-input.ts'
import { outputBatches, type PlannedInput } from '../../../parquet/input.ts'
import { PAGE_MEMORY_BYTES } from '../../../parquet/limits.ts'
import { openParquet } from '../../../parquet/read/input-file.ts'
import { standardLayout } from '../../../parquet/standard-layout.ts'
import { combineStatistics, NO_STATISTICS, type Statistics, statisticsOf } from '../../../parquet/statistics.ts'
import { Digest } from '../../../parquet/verify.ts'
import { columnSources } from '../../column-sources.ts'
import type { WrittenFile } from '../../data-sink.ts'
import { fileInput } from '../../formats.ts'
import { parquetSchema } from '../../parquet-layout.ts'
import type { ReadOptions, SourceFile, Target } from '../source-reader.ts'
import { adoptedMetrics } from './adopted-metrics.ts'
import { calendarsOf } from './calendars.ts'
import type { Outline, TypedFormat } from './format.ts'
import { projectionOf, withTableIds } from './projection.ts'
import { checkChunks, checkIds, checkLayout, checkTypes } from './readable.ts'
import { blaming, sourceInputs } from './source-inputs.ts'

/** Runs `work`, and turns what firn does not support into a refusal that says what to do. */
export function refusingInPlace<T>(file: SourceFile, work: () => T | Promise<T>): Promise<T> {
  return blaming(file, async () => {
    try {
      return await work()
    } catch (cause) {
      if (!(cause instanceof UnsupportedError)) throw cause
      const problem = `it cannot stay in place: ${cause.message}. Import it by copying, without --in-place`
      throw new FileError(file.location, problem, { cause })
    }
  })
}

async function decodeColumns(input: PlannedInput): Promise<{ digest: Digest; statistics: Statistics }[]> {
  const columns = input.plans.map(() => ({ digest: new Digest(), statistics: NO_STATISTICS }))
  if (columns.length === 0) return []
  for await (const { chunks, range } of stepsOf(input, STEP)) {
    for (const [i, chunk] of chunks.entries()) {
      const [column, { target }] = [columns[i], chunk.plan]
      for (const batch of outputBatches(chunk, range)) {
        column.digest.add([batch])
        column.statistics = combineStatistics(target.order, [column.statistics, statisticsOf(batch, target)])
      }
    }
  }
  return columns
}

/** Finds the leaves whose values a copy would check or change. ORC's reader moves old dates by itself. */
function doubtfulIds(format: TypedFormat, outline: Outline, file: SourceFile, target: Target, options: ReadOptions) {
  const clock = { ...calendarsOf(outline.keyValues?.() ?? new Map()), timeZone: options.timeZone }
  const matched = withTableIds(standardLayout(outline.fields), { target, given: new Set(), warn: options.warn })
  const [wanted, offered] = [parquetSchema(target.fields), outline.fields].map(fileSchemaOf)
  const doubtful = matchProjected(wanted, offered, projectionOf(matched, target, clock)).filter(
    ({ target, conversion }) => {
      const { fieldId = Number.NaN, logicalType } = target.node
      const isMoved = format.name === 'orc' && (logicalType?.type === 'DATE' || logicalType?.type === 'TIMESTAMP')
      return conversion && (conversion.mayRefuse || isMoved || file.folderValues.has(fieldId))
    },
  )
  return { matched, ids: new Set(doubtful.map(({ target }) => target.node.fieldId)) }
}

/** Readers fill in a column that a file lacks from its partition or its default, and a copy from its folder or with null. */
function checkFills(plans: ColumnPlan[], { folderValues }: SourceFile, metadata: TableMetadata): void {
  const identities = specOf(metadata, metadata.defaultSpecId).fields.filter(
    ({ transform }) => transform.kind === 'identity',
  )
  for (const { target, fill } of plans) {
    const [id, name] = [target.node.fieldId ?? Number.NaN, target.path.join('.')]
    if (fill && folderValues.has(id) && !identities.some(({ sourceId }) => sourceId === id))
      throw new UnsupportedError(`only its folder gives column ${name}, and the table is not partitioned by that`)
    if (fill?.value && !folderValues.has(id))
      throw new UnsupportedError(`it lacks column ${name}, for which readers would give the default and not null`)
  }
}

export async function adoptFile(
  format: TypedFormat,
  options: ReadOptions,
  file: SourceFile,
  metadata: TableMetadata,
  target: Target,
): Promise<WrittenFile> {
  const { store } = options
  const { location: path, size, folderValues } = file
  options.signal?.throwIfAborted()
  const outline = await blaming(file, () => format.outline(store, file))
  const entry = { path, size, format: format.name.toUpperCase(), splitOffsets: outline.splitOffsets }
  if (outline.rows === 0) return { ...entry, recordCount: 0 }
  // What would stop a copy as well is reported as such.
  const { matched, ids } = await blaming(file, () => doubtfulIds(format, outline, file, target, options))
  const copy = sourceInputs(format, { ...options, warn() {} })
  const spec = specOf(metadata, metadata.defaultSpecId)
  const sources = columnSources(
    metadata,
    spec,
    spec.fields.map(({ sourceId }) => folderValues.get(sourceId)),
  )
  const { columns } = metadata

  const held = await refusingInPlace(file, async () => {
    const { open } = fileInput(store, { path, size, rows: 0, format: format.name }, { ...sources, columns })
    const opened = await openParquet(outline.bytes ?? (await open()), PAGE_MEMORY_BYTES)
    checkLayout(outline.fields)
    checkIds(outline.fields, matched, sources.nameMapping?.filter(({ isImplied }) => !isImplied) ?? [], metadata)
    const plans = new Planner(fileSchemaOf(parquetSchema(metadata.schema.fields))).plan(opened.footer, sources)
    checkTypes(plans, columns, format.name)
    checkChunks(plans, opened.footer)
    checkFills(plans, file, metadata)
    return { file: opened, plans }
  })
  const { footer, rows } = held.file
  const plans = held.plans.filter((plan) => ids.has(plan.target.node.fieldId) || needsTrial(plan, footer))

  const copied = await blaming(file, async () => {
    if (plans.length === 0) return new Map()
    const wanted = new Set(plans.map(({ target }) => target.node.fieldId))
    const input = copy(file, target)
    const opened = outline.bytes ? held.file : await openParquet(await input.open(), PAGE_MEMORY_BYTES)
    const all = new Planner(fileSchemaOf(parquetSchema(target.fields))).plan(opened.footer, input)
    const some = all.filter(({ target }) => wanted.has(target.node.fieldId))
    const digests = await decodeColumns({ file: opened, plans: some })
    return new Map(some.map(({ target }, i) => [target.node.fieldId, digests[i].digest]))
  })
  return refusingInPlace(file, async () => {
    const decoded = await decodeColumns({ file: held.file, plans })
    for (const [i, { target }] of plans.entries()) {
      const [id, name] = [target.node.fieldId ?? Number.NaN, target.path.join('.')]
      if (copied.get(id)?.equals(decoded[i].digest) !== false) continue
      if (folderValues.has(id)) throw new UnsupportedError(`its column ${name} has other values than its folder gives`)
      const cause =
        target.node.physicalType === 'BYTE_ARRAY' ? 'pad it as a char' : 'move its values to their calendar or zone'
      throw new UnsupportedError(`readers would take column ${name} as it is stored, and not ${cause}`)
    }
    const exact = new Map(plans.map((plan, i) => [plan, decoded[i].statistics]))
    return {
      ...entry,
      recordCount: rows,
      ...adoptedMetrics(metadata, footer, held.plans, exact, format.name === 'parquet'),
    }
  })
}
