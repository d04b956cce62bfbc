import { sameBytes } from '../../base/bytes.ts'
import { withScratch } from '../../base/scratch.ts'
import type { FileSchema } from '../column.ts'
import type { MergeOutput, Sink } from '../merge-types.ts'
import { Outputs } from '../outputs.ts'
import type { RowGroupBuilder } from '../row-group-builder.ts'
import { Tally, VerificationError } from '../verify.ts'
import type { HeldRows, SortedRows } from './held-rows.ts'
import { keyAt, sectionOf, sectionStarts } from './keys.ts'
import { checksumsAgree } from './row-checksums.ts'
import type { Sorter } from './sorter.ts'

/** Sorted rows of one section. */
interface Stretch extends SortedRows {
  beginsSection: boolean
  /** How many more rows the section may have. */
  rowsAfter: number
}

/** Yields the sorted rows, cut at each section. Checks their order, so that no file claims one that it lacks. */
async function* stretchesOf(sorter: Sorter): AsyncGenerator<Stretch, undefined> {
  let last: { key: Uint8Array; section: Uint8Array } | undefined
  let rowsLeft = sorter.rows
  for await (const { held, keys, rows } of sorter.sorted()) {
    const starts = sectionStarts(keys, rows)
    if (!starts || (last && Buffer.compare(last.key, keyAt(keys, rows[0])) > 0))
      throw new VerificationError('its rows are not in order')
    rowsLeft -= rows.length
    for (const [i, start] of [0, ...starts].entries()) {
      const end = starts[i] ?? rows.length
      const section = sectionOf(keys, rows[start])
      const beginsSection = !last || !sameBytes(last.section, section)
      last = { key: keyAt(keys, rows[end - 1]), section }
      yield { held, keys, rows: rows.subarray(start, end), beginsSection, rowsAfter: end < rows.length ? 0 : rowsLeft }
    }
  }
  return undefined
}

/** Writes a sorter's rows one section at a time. */
export class SortedOutputs {
  /** Counts from the footers as they were read back. */
  readonly tally = new Tally()
  checksums = 0
  /** The first rows that are not yet written. */
  next: Stretch | undefined
  private readonly schema: FileSchema
  private readonly stepBytes: number
  private readonly stretches: AsyncGenerator<Stretch, undefined>

  constructor(sorter: Sorter, schema: FileSchema) {
    this.schema = schema
    this.stepBytes = sorter.stepBytes
    this.stretches = stretchesOf(sorter)
  }

  async advance(): Promise<void> {
    // Lets go of the last rows before the next are read.
    this.next = undefined
    this.next = (await this.stretches.next()).value
  }

  async writeSection(sink: Sink): Promise<MergeOutput[]> {
    const { tally, finished } = await Outputs.write(sink, this.schema, async (outputs) => {
      for (let written = 0; this.next && (written === 0 || !this.next.beginsSection); await this.advance()) {
        await this.writeStretch(this.next, outputs, written, sink.settings.pageRowLimit)
        written += this.next.rows.length
      }
    })
    this.tally.add(tally)
    return finished
  }

  private async writeStretch(stretch: Stretch, outputs: Outputs, written: number, pageRows: number): Promise<void> {
    const { held, rows, rowsAfter } = stretch
    for (let from = 0; from < rows.length; ) {
      const builder = await outputs.rowGroup((rows.length - from + rowsAfter) / (written + from))
      const step = held.stepOf(rows.subarray(from, from + pageRows), this.stepBytes)
      const offer = { rows: step.rows, rowBytes: step.bytes / step.rows, pageRows }
      const taken = rows.subarray(from, from + builder.rowsToTake(offer))
      withScratch(() => {
        from += this.writeRows(held, taken, builder)
      })
    }
  }

  /** Writes as many of the rows as the row group admits, and returns their number. */
  private writeRows({ columns }: HeldRows, offered: Int32Array, builder: RowGroupBuilder): number {
    const batches = builder.budget.admitBatches(columns.slice(0, -1).map((column) => column.gather(offered, false)))
    const rows = offered.subarray(0, batches[0].rows)
    if (rows.length === 0) return 0
    const checksum = columns[columns.length - 1].gather(rows, true)
    if (!checksumsAgree(batches, checksum)) throw new VerificationError("a sorted row differs from the input's")
    builder.addBatches(batches.map((batch) => [batch]))
    this.checksums += checksum.present
    return rows.length
  }
}
