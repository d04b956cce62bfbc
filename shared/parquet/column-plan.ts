// Decides, from footers alone, how each output column is made from an input. `convertBatch` carries that out.
import { FirnError, UnsupportedError } from '../base/errors.ts'
import { type Column, nameOf } from './column.ts'
import { type ColumnMatch, labelOf, matchColumns, type Pair } from './column-match.ts'
import { CODECS, Encoding } from './format/constants.ts'
import type { FileSchema, Footer } from './format/footer.ts'
import type { Backfill, MergeInput } from './merge-types.ts'

export interface ColumnPlan {
  target: Column
  /** Where there is a `fill`, only its levels count, and there may be none. */
  source: Column | undefined
  /** The output's definition level for each of the input's. Absent where they are the same. */
  definitions: Uint8Array | undefined
  /** For a column that the input lacks. */
  fill?: Fill
  backfill?: Backfill & { start: number }
}

export interface Fill {
  /** Absent for null. */
  value: Uint8Array | undefined
  /** The source's entries that repeat deeper than this have no counterpart. */
  maxRepetition: number
}

/** In `definitions`: a null in a field that the output requires. */
export const FORBIDDEN = 0xff
const KNOWN_ENCODINGS = new Set<number>(Object.values(Encoding))

/** Whether the input's pages mean the same in the output as they stand, apart from any nulls to backfill. */
export function isVerbatim(plan: ColumnPlan): boolean {
  return plan.definitions === undefined
}

/** Plans the columns of one schema from file after file. */
export class Planner {
  private readonly schema: FileSchema
  /** A plan for each column that the input has, and the match for each that it lacks. */
  private readonly known = new WeakMap<FileSchema, (ColumnPlan | ColumnMatch)[]>()

  constructor(schema: FileSchema) {
    this.schema = schema
  }

  /** A plan for each column, in order. Throws an `UnsupportedError` with the reason where there is none. */
  plan(footer: Footer, input: MergeInput): ColumnPlan[] {
    const known =
      this.known.get(footer.schema) ??
      matchColumns(this.schema, footer.schema).map((match) => (match.lacked.length > 0 ? match : planCopy(match)))
    this.known.set(footer.schema, known)
    const plans = known.map((each) => ('lacked' in each ? planFill(each, input) : each))
    for (const backfill of input.backfills ?? []) addBackfill(plans, backfill)
    checkChunksFit(plans, footer)
    return plans
  }
}

function planCopy({ target, source, found }: ColumnMatch): ColumnPlan {
  const levels = [...nullLevels(found), target.maxDefinition]
  const isSame = levels.every((output, input) => output === input)
  return { target, source, definitions: isSame ? undefined : Uint8Array.from(levels) }
}

function planFill({ target, source, found, lacked }: ColumnMatch, input: MergeInput): ColumnPlan {
  const labelAt = (depth: number) => labelOf(target.path.slice(0, found.length + depth + 1).join('.'), lacked[depth])
  if (input.requiresAllColumns) throw new UnsupportedError(`it lacks column ${labelAt(0)}`)
  let level = found.filter((pair) => pair.target.repetition !== 'REQUIRED').length
  let value: Uint8Array | undefined
  for (const [depth, { fieldId, repetition }] of lacked.entries()) {
    value = fieldId === undefined ? undefined : input.constants?.get(fieldId)
    if (!value && repetition === 'REQUIRED')
      throw new UnsupportedError(`it lacks column ${labelAt(depth)}, which is required and has no default`)
    if (!value) break
    if (repetition !== 'REQUIRED') level++
  }
  if (value && target.width > 0 && value.length !== target.width)
    throw new FirnError(`the constant for column ${nameOf(target)} has ${value.length} bytes, not ${target.width}`)
  const definitions = new Uint8Array((source?.maxDefinition ?? 0) + 1).fill(level)
  definitions.set(nullLevels(found))
  const maxRepetition = found.filter((pair) => pair.source.repetition === 'REPEATED').length
  return { target, source, definitions, fill: { value, maxRepetition } }
}

/** The output's definition level for each of the input's at which a field of the path is null or empty. */
function nullLevels(path: Pair[]): number[] {
  const levels: number[] = []
  let level = 0
  for (const { source, target } of path) {
    if (source.repetition !== 'REQUIRED') levels.push(target.repetition === 'REQUIRED' ? FORBIDDEN : level)
    if (target.repetition !== 'REQUIRED') level++
  }
  return levels
}

function addBackfill(plans: ColumnPlan[], { fieldId, start, step }: Backfill): void {
  const plan = plans.find(({ target }) => target.node.fieldId === fieldId && target.path.length === 1)
  if (plan?.target.node.physicalType !== 'INT64' || plan.target.node.repetition !== 'OPTIONAL')
    throw new FirnError(`field ${fieldId} is not a top-level optional INT64 column, and cannot be backfilled`)
  if (start !== undefined) plans[plan.target.index] = { ...plan, backfill: { fieldId, start, step } }
}

/** Throws an `UnsupportedError` with the reason if this file's chunks cannot follow the plans. */
function checkChunksFit(plans: readonly ColumnPlan[], footer: Footer): void {
  for (const { chunks } of footer.rowGroups) {
    for (const { source, target, definitions } of plans) {
      if (!source) continue
      const { codec, encodings, statistics } = chunks[source.index]
      const encoding = encodings.find((number) => !KNOWN_ENCODINGS.has(number))
      let problem: string | undefined
      if (!CODECS[codec]) problem = `uses a codec that is not supported: ${codec === 3 ? 'LZO' : `number ${codec}`}`
      else if (encoding !== undefined) problem = `uses an encoding that is not supported: number ${encoding}`
      else if (definitions?.includes(FORBIDDEN) && statistics?.nullCount !== 0)
        problem = 'is required, but may hold nulls in this file'
      if (problem) throw new UnsupportedError(`column ${nameOf(target)} ${problem}`)
    }
  }
}
