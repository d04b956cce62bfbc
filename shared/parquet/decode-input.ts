// Decodes an input from its first row to its last, a bounded step at a time.
import { needsTrial } from './column-plan.ts'
import { type InputChunk, openChunks, outputBatches, type PlannedInput, rowGroupsOf } from './input.ts'
import type { RowRange } from './read/row-range.ts'
import { type StepLimits, stepsIn } from './steps.ts'

export const STEP: StepLimits = { rows: 20_000, bytes: 16 * 1024 * 1024 }
/** Chunks that lie this close together are fetched with one request. */
const WHOLE_BYTES = 1024 * 1024

/** Converts the columns in which a cell may not fit, only to throw an `UnsupportedError` if one does not. */
export async function tryInput({ file, plans }: PlannedInput): Promise<void> {
  const doubtful = plans.filter((plan) => needsTrial(plan, file.footer))
  if (doubtful.length > 0) await decodeAll({ file, plans: doubtful })
}

/** Decodes and converts every page, only to throw if one is damaged or does not fit. */
export async function decodeAll(input: PlannedInput): Promise<void> {
  for await (const { chunks, range } of stepsOf(input, STEP)) {
    for (const chunk of chunks) Array.from(outputBatches(chunk, range))
  }
}

/** Yields all rows in bounded ranges, each already fetched. */
export async function* stepsOf(
  input: PlannedInput,
  limits: StepLimits,
  wholeBytes = WHOLE_BYTES,
): AsyncGenerator<{ chunks: InputChunk[]; range: RowRange }> {
  for (const [group, position] of rowGroupsOf(input.file)) {
    const { chunks } = await openChunks(input, group, position, wholeBytes)
    for await (const range of stepsIn(chunks, group.rows, limits)) yield { chunks, range }
  }
}
