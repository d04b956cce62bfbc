import { withScratch } from '../../base/scratch.ts'
import { type AcceptedInput, acceptInput } from '../accept.ts'
import type { FileSchema } from '../column.ts'
import { Planner } from '../column-plan.ts'
import type { RowGroupMetadata } from '../format/footer.ts'
import { blameColumn, blameInput, type InputChunk, openChunks, outputBatches, rowGroupsOf } from '../input.ts'
import type { MergeInput, MergeResult, Sink } from '../merge-types.ts'
import { countKept, dropRows, maskOf } from '../read/dropped-rows.ts'
import type { FileBytes } from '../read/input-file.ts'
import type { RowRange } from '../read/row-range.ts'
import { stepsIn } from '../steps.ts'
import { Tally } from '../verify.ts'
import { RowChecksums } from './row-checksums.ts'
import type { Sorter } from './sorter.ts'

/** A prime, so that the sample keeps step with no pattern in the rows. */
const CHECKSUM_SPACING = 61
const WHOLE_BYTES = 16 * 1024 * 1024
const STEP_ROWS = 100_000

/** Reads the live rows of file after file into a sorter, and counts what the outputs must add up to. */
export class Intake {
  readonly skipped: MergeResult['skipped'] = []
  readonly tally = new Tally()
  pages = 0
  checksums = 0
  private readonly sorter: Sorter
  private readonly planner: Planner
  private readonly spacing: number

  constructor(sorter: Sorter, schema: FileSchema, verify: Sink['verify']) {
    this.sorter = sorter
    this.planner = new Planner(schema)
    this.spacing = verify === 'full' ? 1 : CHECKSUM_SPACING
  }

  async add(input: MergeInput, bytes: FileBytes): Promise<void> {
    try {
      const accepted = await acceptInput(input, bytes, this.planner, this.skipped)
      if (!accepted) return
      for (const [group, position] of rowGroupsOf(accepted.file)) await this.addRowGroup(accepted, group, position)
    } catch (cause) {
      throw blameInput(input, cause)
    }
  }

  private async addRowGroup(input: AcceptedInput, group: RowGroupMetadata, position: number): Promise<void> {
    const dropped = input.dropped && maskOf(input.dropped, position, group.rows)
    const kept = countKept({ from: 0, to: group.rows, dropped })
    if (kept === 0) return
    this.tally.addInput(input, group, kept)
    const { chunks } = await openChunks(input, group, position, WHOLE_BYTES)
    for await (const { from, to } of stepsIn(chunks, group.rows, { rows: STEP_ROWS, bytes: this.sorter.stepBytes })) {
      this.addRange(chunks, { from, to, dropped }, to === group.rows)
      await this.sorter.makeRoom()
    }
  }

  private addRange(chunks: InputChunk[], range: RowRange, isLast: boolean): void {
    const { held } = this.sorter
    const checksums = RowChecksums.every(this.spacing, countKept(range))
    for (const chunk of chunks) {
      const add = (): void => this.addChunk(chunk, range, checksums)
      // A reader keeps its dictionary and last page for the next range.
      if (isLast) {
        withScratch(add)
        held.columns[chunk.plan.target.index].endInputChunk()
      } else add()
    }
    const checksum = checksums.toBatch()
    held.columns[chunks.length].append(checksum)
    held.rows += checksum.rows
    this.checksums += checksum.present
  }

  private addChunk(chunk: InputChunk, { from, to, dropped }: RowRange, checksums: RowChecksums): void {
    const { target } = chunk.plan
    let row = from
    let keptRows = 0
    try {
      for (const all of outputBatches(chunk, { from, to })) {
        const batch = dropRows(all, dropped, row)
        this.tally.drop(target, all, batch)
        checksums.add(batch, keptRows)
        this.sorter.held.columns[target.index].append(batch)
        row += all.rows
        keptRows += batch.rows
      }
      this.pages += chunk.open?.reader.pagesIn({ from, to }).filter((page) => page.firstRow >= from).length ?? 0
    } catch (cause) {
      throw blameColumn(chunk.plan, cause)
    }
  }
}
