import { UnsupportedError } from '../../base/errors.ts'
import type { SpillSpace } from '../../base/spill.ts'
import { compressorFor } from '../../compression/codecs.ts'
import { HeldRows, type SortedRows, type SortShape, stepBytesOf } from './held-rows.ts'
import { SpilledRuns } from './spilled-runs.ts'

/** Offsets into a column's values, and into the keys, have 31 bits. */
const MAX_HELD_BYTES = 1.5 * 1024 ** 3
const LEAST_CELL_BYTES = 4
const MAX_BLOCK_BYTES = 4 * 1024 ** 2
/** Smaller pieces are sorted within the processor's cache, but the rows left over are sorted again with each. */
const MAX_PIECE_BYTES = 128 * 1024 ** 2

/** Takes rows in any order and gives them back sorted, going to disk once they pass the memory that it has. */
export class Sorter {
  /** Rows are added here, and then `makeRoom` is called. */
  held: HeldRows
  readonly stepBytes: number
  private readonly memoryBytes: number
  private readonly shape: SortShape
  private readonly space: SpillSpace | undefined
  private readonly expectedRows: number
  private runs: SpilledRuns | undefined
  private spilledRows = 0

  /** Prepares to sort at most `expectedRows` rows. */
  constructor(shape: SortShape, expectedRows: number, memoryBytes: number, space: SpillSpace | undefined) {
    this.shape = shape
    this.memoryBytes = Math.min(memoryBytes, MAX_HELD_BYTES)
    this.stepBytes = stepBytesOf(this.memoryBytes)
    this.space = space
    this.expectedRows = expectedRows
    const mostHeld = Math.ceil(this.memoryBytes / (shape.columns.length * LEAST_CELL_BYTES))
    this.held = new HeldRows(shape, Math.min(expectedRows, mostHeld), this.memoryBytes)
  }

  get rows(): number {
    return this.spilledRows + this.held.rows
  }

  async makeRoom(): Promise<void> {
    if (this.held.bytes > this.memoryBytes) await this.spill(this.expectedRows / this.held.rows)
  }

  async *sorted(): AsyncGenerator<SortedRows> {
    if (this.runs) {
      if (this.held.rows > 0) await this.spill(Math.min(this.rows / this.held.rows, 64))
      yield* this.runs.merged(Math.min(this.memoryBytes / 2, MAX_PIECE_BYTES))
    } else if (this.held.rows > 0) yield this.held.sort()
  }

  async close(): Promise<void> {
    await this.runs?.close()
  }

  private async spill(expectedRuns: number): Promise<void> {
    if (!this.space) throw new UnsupportedError('its rows do not fit in sort-memory-bytes, and there is no disk to use')
    const compressor = await compressorFor('ZSTD')
    this.runs ??= new SpilledRuns(await this.space.create(), this.shape, compressor)
    // The merge holds a block of every run.
    await this.runs.write(this.held.sort(), Math.min(this.memoryBytes / 8 / expectedRuns, MAX_BLOCK_BYTES))
    this.spilledRows += this.held.rows
    this.held = new HeldRows(this.shape, Math.ceil(this.held.rows * 1.1), this.memoryBytes)
  }
}
