import { UnsupportedError } from '../base/errors.ts'
import { type AcceptedInput, acceptInput } from './accept.ts'
import { type FileSchema, fileSchemaOf } from './column.ts'
import { Planner } from './column-plan.ts'
import type { RowGroupMetadata } from './format/footer.ts'
import { blameInput, openChunks, rowGroupsOf } from './input.ts'
import type { MergeInput, MergeRequest, MergeResult, Sink, WriteSettings } from './merge-types.ts'
import { Outputs } from './outputs.ts'
import { noPages } from './page-counts.ts'
import { fetchInTurn } from './read/column-fetches.ts'
import { countKept, maskOf } from './read/dropped-rows.ts'
import type { FileBytes } from './read/input-file.ts'
import { prefetch } from './read/prefetch.ts'
import { sumOf } from './sum.ts'
import { Tally } from './verify.ts'

/** An input row group up to this many times the output's is held whole, which takes fewer requests. */
const WHOLE_GROUP_RATIO = 1.25

/**
 * Merges Parquet files into full-sized ones, rows in order. A damaged or missing input throws an error that names it.
 * Without rows, nothing is written.
 */
export async function mergeParquet(request: MergeRequest, sink: Sink): Promise<MergeResult> {
  const schema = fileSchemaOf(request.schema)
  if (schema.columns.length === 0) throw new UnsupportedError('a Parquet file needs at least one column')
  const merge = new Merge(request.inputs, schema, sink.settings)
  const outputs = await Outputs.write(sink, schema, async (outputs) => {
    for await (const [input, bytes] of prefetch(request.inputs)) {
      await merge.add(input, bytes, outputs)
      request.onProgress?.(input.size)
    }
  })
  outputs.tally.reconcile(merge.tally, schema.columns)
  return { outputs: outputs.finished, skipped: merge.skipped, pages: merge.pages }
}

class Merge {
  readonly skipped: MergeResult['skipped'] = []
  readonly pages = noPages()
  readonly tally = new Tally()
  private readonly settings: WriteSettings
  private readonly planner: Planner
  // Both are in bytes of input, for projecting how much output is still to come.
  private usedBytes = 0
  private upcomingBytes: number

  constructor(inputs: MergeInput[], schema: FileSchema, settings: WriteSettings) {
    this.settings = settings
    this.planner = new Planner(schema)
    this.upcomingBytes = sumOf(inputs, ({ size }) => size)
  }

  async add(input: MergeInput, bytes: FileBytes, outputs: Outputs): Promise<void> {
    try {
      this.upcomingBytes -= input.size
      const accepted = await acceptInput(input, bytes, this.planner, this.skipped)
      if (!accepted) return
      this.upcomingBytes += accepted.file.bytes.size
      for (const [group, position] of rowGroupsOf(accepted.file))
        await this.addRowGroup(accepted, group, position, outputs)
    } catch (cause) {
      throw blameInput(input, cause)
    }
  }

  private async addRowGroup(input: AcceptedInput, group: RowGroupMetadata, position: number, outputs: Outputs) {
    const { codec, rowGroupBytes, pageRowLimit } = this.settings
    const { file } = input
    const dropped = input.dropped && maskOf(input.dropped, position, group.rows)
    const kept = countKept({ from: 0, to: group.rows, dropped })
    if (kept === 0) {
      this.upcomingBytes -= (file.bytes.size * group.rows) / file.rows
      return
    }
    this.tally.addInput(input, group, kept)
    const { chunks, opened } = await openChunks(input, group, position, rowGroupBytes * WHOLE_GROUP_RATIO)
    // Under another codec the uncompressed size is the safe guess: taking too few rows only costs another step.
    const groupBytes = sumOf(opened, (open) =>
      Math.max(open.chunk.length, open.codec === codec ? 1 : open.chunk.uncompressedBytes),
    )
    for (let from = 0; from < group.rows; ) {
      const builder = await outputs.rowGroup(this.upcomingBytes / this.usedBytes)
      const offer = { rows: group.rows - from, rowBytes: Math.max(groupBytes, 1) / group.rows, pageRows: pageRowLimit }
      const to = from + (await builder.admit(chunks, from, offer))
      if (to === from) continue
      const inputBytes = (file.bytes.size * (to - from)) / file.rows
      const arrival = fetchInTurn(opened, to)
      await builder.add(chunks, { from, to, dropped }, this, ({ open }) => open && arrival(open))
      this.usedBytes += inputBytes
      this.upcomingBytes -= inputBytes
      from = to
    }
  }
}
