import { FirnError, UnsupportedError } from '../base/errors.ts'
import type { RowSet } from '../base/row-set.ts'
import type { Planner } from './column-plan.ts'
import { decodeAll, tryInput } from './decode-input.ts'
import { openInput, type PlannedInput, planInput } from './input.ts'
import type { MergeInput, MergeResult } from './merge-types.ts'
import type { FileBytes } from './read/input-file.ts'
import { checkPageSizes } from './read/page-allowance.ts'
import { readSlices } from './read-columns.ts'

export interface AcceptedInput extends PlannedInput {
  dropped: RowSet | undefined
}

/**
 * Opens and plans an input, and decides whether to skip it before any of its rows is used. Returns undefined for a file
 * that has no rows, or that was added to `skipped`.
 */
export async function acceptInput(
  input: MergeInput,
  bytes: FileBytes,
  planner: Planner,
  skipped: MergeResult['skipped'],
): Promise<AcceptedInput | undefined> {
  const { location, rowCount } = input
  try {
    const file = await openInput(bytes, input)
    if (file.rows === 0) return undefined
    const planned = planInput(file, input, planner)
    await checkPageSizes(
      file,
      planned.plans.flatMap(({ source }) => source ?? []),
    )
    // A file that is never skipped may as well fail later. Only pages that are spliced would go unchecked.
    const plans = input.projectionOf ? planned.plans.filter(({ conversion }) => conversion?.keepsBytes) : planned.plans
    await (input.needsTrial ? decodeAll(planned) : tryInput({ file, plans }))
    const dropped = await input.droppedRows?.((schema) => readSlices(file, input, schema))
    if (dropped && dropped.rows !== rowCount)
      throw new FirnError(`${location} has ${rowCount} rows, but those to drop are out of ${dropped.rows}`)
    return { ...planned, dropped }
  } catch (error) {
    if (!(error instanceof UnsupportedError) || input.projectionOf) throw error
    skipped.push({ location, reason: error.message })
    return undefined
  }
}
