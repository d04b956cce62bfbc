import { DamagedFileError, UnsupportedError } from '../base/errors.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { FormatError } from './bytes.ts'
import type { InputChunk } from './carry.ts'
import { compressorFor } from './codecs/codecs.ts'
import { columnsOf } from './column.ts'
import { type ColumnPlan, checkChunksFit, planColumns } from './column-plan.ts'
import type { FileSchema, RowGroupMetadata } from './format/footer.ts'
import type { MergeInput, MergeRequest, MergeResult, PageCounts } from './merge-types.ts'
import { Outputs } from './outputs.ts'
import { type FileBytes, openParquet, type ParquetFile } from './read/input-file.ts'
import { prefetch } from './read/prefetch.ts'
import { fetchRows, openRowGroup } from './read/row-group-reader.ts'
import { isTrustedColumn } from './read/stated-statistics.ts'
import { rowsToTake } from './sizing.ts'
import { sumOf } from './sum.ts'
import { Tally } from './verify.ts'

/**
 * Merges Parquet files into full-sized ones, rows in order. A damaged or missing input throws an error that names it.
 * After any throw, no output is left.
 */
export async function mergeParquet(store: ObjectStore, request: MergeRequest): Promise<MergeResult> {
  const schema: FileSchema = { fields: request.schema, columns: columnsOf(request.schema) }
  if (schema.columns.length === 0) throw new UnsupportedError('a Parquet file needs at least one column')
  const { settings } = request
  const outputs = new Outputs(store, request, schema, { settings, compressor: await compressorFor(settings.codec) })
  const merge = new Merge(request, schema, outputs)
  try {
    for await (const [input, bytes] of prefetch(store, request.inputs)) {
      await merge.add(input, bytes)
      request.onProgress?.(input.size)
    }
    await outputs.finish()
    outputs.tally.reconcile(merge.tally, schema.columns)
  } catch (error) {
    await outputs.discard()
    throw error
  }
  return { outputs: outputs.finished, skipped: merge.skipped, pages: merge.pages }
}

interface AcceptedInput extends Pick<MergeInput, 'nanCounts'> {
  file: ParquetFile
  plans: ColumnPlan[]
}

class Merge {
  readonly skipped: MergeResult['skipped'] = []
  readonly pages: PageCounts = { spliced: 0, remapped: 0, recoded: 0 }
  readonly tally = new Tally()
  private readonly request: MergeRequest
  private readonly schema: FileSchema
  private readonly outputs: Outputs
  private readonly plans = new WeakMap<FileSchema, ColumnPlan[]>()
  // Both are in bytes of input, for projecting how much output is still to come.
  private usedBytes = 0
  private upcomingBytes: number

  constructor(request: MergeRequest, schema: FileSchema, outputs: Outputs) {
    this.request = request
    this.schema = schema
    this.outputs = outputs
    this.upcomingBytes = sumOf(request.inputs, ({ size }) => size)
  }

  async add(input: MergeInput, bytes: FileBytes): Promise<void> {
    try {
      this.upcomingBytes -= input.size
      const accepted = await this.accept(input, bytes)
      if (!accepted) return
      const { file, plans } = accepted
      this.upcomingBytes += bytes.size
      this.tally.add(
        file.footer,
        plans.map(({ source }) => source),
        (column) => isTrustedColumn(file.footer.createdBy, column),
      )
      for (const group of file.footer.rowGroups) await this.addRowGroup(accepted, group)
    } catch (cause) {
      throw cause instanceof FormatError ? new DamagedFileError(input.location, cause.message, { cause }) : cause
    }
  }

  /** Everything that can make an input be skipped is decided here, before any of its rows is used. */
  private async accept(
    { location, rowCount, nanCounts }: MergeInput,
    bytes: FileBytes,
  ): Promise<AcceptedInput | undefined> {
    try {
      const file = await openParquet(bytes)
      if (file.rows !== rowCount) throw new FormatError(`it holds ${file.rows} rows, and ${rowCount} are on record`)
      if (file.rows === 0) return undefined
      const { schema } = file.footer
      const plans = this.plans.get(schema) ?? planColumns(this.schema, schema)
      this.plans.set(schema, plans)
      checkChunksFit(plans, file.footer)
      return { file, plans, nanCounts }
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error
      this.skipped.push({ location, reason: error.message })
      return undefined
    }
  }

  private async addRowGroup({ file, plans, nanCounts }: AcceptedInput, group: RowGroupMetadata): Promise<void> {
    const { codec, rowGroupBytes, pageRowLimit } = this.request.settings
    const opened = await openRowGroup(
      file,
      group,
      plans.map(({ source }) => source),
      rowGroupBytes / 2,
    )
    const chunks = opened.map((open, i): InputChunk => {
      const { column, chunk, columnIndex } = open
      const hasNoNans = nanCounts?.get(column.node.fieldId ?? -1) === 0
      const trusts = isTrustedColumn(file.footer.createdBy, column) && file.footer.hasTypeOrder[column.index]
      return { open, plan: plans[i], trusted: trusts ? { column, chunk, columnIndex, hasNoNans } : undefined }
    })
    // Under another codec the uncompressed size is the safe guess: taking too few rows only costs another step.
    const groupBytes = sumOf(opened, (open) =>
      Math.max(open.chunk.length, open.codec === codec ? 1 : open.chunk.uncompressedBytes),
    )
    for (let from = 0; from < group.rows; ) {
      const builder = await this.outputs.rowGroup(this.upcomingBytes / this.usedBytes)
      const offer = { rows: group.rows - from, rowBytes: groupBytes / group.rows, pageRows: pageRowLimit }
      const to = from + rowsToTake(builder.targetBytes, builder.estimatedBytes, offer)
      const inputBytes = (file.bytes.size * (to - from)) / file.rows
      await fetchRows(opened, to)
      builder.add(chunks, { from, to }, inputBytes, this.pages)
      this.usedBytes += inputBytes
      this.upcomingBytes -= inputBytes
      from = to
    }
  }
}
