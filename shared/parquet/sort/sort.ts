import type { SpillSpace } from '../../base/spill.ts'
import { fileSchemaOf } from '../column.ts'
import { mergeParquet } from '../merge.ts'
import type { MergeRequest, MergeResult, Sink } from '../merge-types.ts'
import { noPages } from '../page-counts.ts'
import { prefetch } from '../read/prefetch.ts'
import { sumOf } from '../sum.ts'
import { VerificationError } from '../verify.ts'
import type { LabelOf, RowOrder } from './held-rows.ts'
import { lineUp, placesOf } from './in-order.ts'
import { Intake } from './intake.ts'
import { CHECKSUM_SHAPE } from './row-checksums.ts'
import { SortedOutputs } from './sorted-outputs.ts'
import { Sorter } from './sorter.ts'

/** Writes the rows of one section, and reports as a merge does. */
export type SectionWriter = (sink: Sink) => Promise<MergeResult>

export interface SortRequest<Label> extends MergeRequest, Pick<Sink, 'verify'> {
  order: RowOrder
  labelOf: LabelOf<Label>
  memoryBytes: number
  spill: SpillSpace | undefined
  /** Is called for each section in turn, and must call `write` once. */
  onSection(label: Label, write: SectionWriter): Promise<void>
}

/**
 * Merges files with their rows sorted. Files that only need lining up are spliced. Returns what the sections did not
 * report themselves.
 */
export async function sortParquet<Label>(request: SortRequest<Label>): Promise<Omit<MergeResult, 'outputs'>> {
  const { schema, onProgress } = request
  const sections = await lineUp(request.inputs, request)
  if (!sections) return sortRows(request)
  for (const { label, inputs } of sections)
    await request.onSection(label, (sink) => mergeParquet({ schema, inputs, onProgress }, sink))
  return { skipped: [], pages: noPages() }
}

async function sortRows<Label>(request: SortRequest<Label>): Promise<Omit<MergeResult, 'outputs'>> {
  const { order, schema: fields } = request
  const schema = fileSchemaOf(fields)
  const shape = { columns: [...schema.columns, CHECKSUM_SHAPE], keyColumns: placesOf(fields, order.fieldIds), order }
  const rows = sumOf(request.inputs, ({ rowCount }) => rowCount)
  const sorter = new Sorter(shape, rows, request.memoryBytes, request.spill)
  try {
    const intake = new Intake(sorter, schema, request.verify)
    for await (const [input, bytes] of prefetch(request.inputs)) {
      await intake.add(input, bytes)
      request.onProgress?.(input.size)
    }
    const sorted = new SortedOutputs(sorter, schema)
    for (await sorted.advance(); sorted.next; ) {
      const label = request.labelOf(sorted.next.held.keySlice(), sorted.next.rows[0])
      const report = { skipped: [], pages: noPages() }
      await request.onSection(label, async (sink) => ({ ...report, outputs: await sorted.writeSection(sink) }))
    }
    sorted.tally.reconcile(intake.tally, schema.columns)
    if (sorted.checksums !== intake.checksums) throw new VerificationError('a sort lost some rows and repeated others')
    return { skipped: intake.skipped, pages: { ...noPages(), recoded: intake.pages } }
  } finally {
    await sorter.close()
  }
}
