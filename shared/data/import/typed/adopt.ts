// Adopts a file only if the table's readers, and a later compaction, get from it the values that a copy would have.
import { FileError, UnsupportedError } from '../../../base/errors.ts'
import { specOf, type TableMetadata } from '../../../iceberg/metadata/table-metadata.ts'
import { fileSchemaOf } from '../../../parquet/column.ts'
import { type ColumnPlan, needsTrial, Planner } from '../../../parquet/column-plan.ts'
import { PAGE_MEMORY_BYTES } from '../../../parquet/limits.ts'
import { openParquet } from '../../../parquet/read/input-file.ts'
import { columnSources } from '../../column-sources.ts'
import type { WrittenFile } from '../../data-sink.ts'
import { fileInput } from '../../formats.ts'
import { parquetSchema } from '../../parquet-layout.ts'
import type { ReadOptions, SourceFile, Target } from '../source-reader.ts'
import { adoptedMetrics } from './adopted-metrics.ts'
import { checkValues, copiedDigests, matchAsCopy } from './adopted-values.ts'
import type { TypedFormat } from './format.ts'
import { checkChunks, checkIds, checkLayout, checkTypes } from './readable.ts'
import { blaming } from './source-inputs.ts'

/** Many footers are read at once. Decoding that many files of this size would take memory, and gain nothing. */
const LARGE_BYTES = 4 * 1024 * 1024

let lastTurn: Promise<unknown> = Promise.resolve()

function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const turn = lastTurn.then(work)
  lastTurn = turn.catch(() => {})
  return turn
}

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
  const outline = await blaming(file, () => format.outline(store, file))
  const entry = { path, size, format: format.name.toUpperCase(), splitOffsets: outline.splitOffsets }
  if (outline.rows === 0) return { ...entry, recordCount: 0 }
  // What would stop a copy as well is reported as such.
  const source = { format, options, file, target }
  const { matched, ids } = await blaming(file, () => matchAsCopy(source, outline))
  const spec = specOf(metadata, metadata.defaultSpecId)
  const sources = columnSources(
    metadata,
    spec,
    spec.fields.map(({ sourceId }) => folderValues.get(sourceId)),
  )
  const { columns } = metadata

  const open = () =>
    refusingInPlace(file, async () => {
      const input = fileInput(store, { path, size, rows: 0, format: format.name }, { ...sources, columns })
      const opened = await openParquet(outline.bytes ?? (await input.open()), PAGE_MEMORY_BYTES)
      checkLayout(outline.fields)
      checkIds(outline.fields, matched, sources.nameMapping?.filter(({ isImplied }) => !isImplied) ?? [], metadata)
      const plans = new Planner(fileSchemaOf(parquetSchema(metadata.schema.fields))).plan(opened.footer, sources)
      checkTypes(plans, columns, format.name)
      checkChunks(plans, opened.footer)
      checkFills(plans, file, metadata)
      return { file: opened, plans }
    })
  const describe = async (): Promise<WrittenFile> => {
    options.signal?.throwIfAborted()
    const held = await open()
    const { footer, rows } = held.file
    const plans = held.plans.filter((plan) => ids.has(plan.target.node.fieldId) || needsTrial(plan, footer))
    const copied = await blaming(file, () => copiedDigests(source, plans, outline.bytes && held.file))
    const exact = await refusingInPlace(file, () => checkValues({ file: held.file, plans }, copied, file))
    const metrics = adoptedMetrics(metadata, footer, held.plans, exact, format.name === 'parquet')
    return { ...entry, recordCount: rows, ...metrics }
  }
  const isDecoded = !outline.bytes || ids.size > 0
  return isDecoded && size > LARGE_BYTES ? inTurn(describe) : describe()
}
