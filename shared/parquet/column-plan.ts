// Decides, from footers alone, how each output column is made from an input. `convertBatch` carries that out.
import { FirnError, UnsupportedError } from '../base/errors.ts'
import { type Column, type FileSchema, nameOf } from './column.ts'
import { type ColumnMatch, labelOf, matchColumns, matchProjected, type Pair } from './column-match.ts'
import type { Conversion } from './conversions.ts'
import { CODECS, Encoding } from './format/constants.ts'
import type { Footer } from './format/footer.ts'
import type { Backfill, MergeInput, NameMapping, Projection } from './merge-types.ts'
import { isTrustedColumn } from './read/stated-statistics.ts'
import { hasFieldIds } from './standard-layout.ts'

export interface ColumnPlan {
  target: Column
  /** Where there is a `fill`, only its levels count, and there may be none. */
  source: Column | undefined
  /** The output's definition level for each of the input's. Absent where they are the same. */
  definitions: Uint8Array | undefined
  conversion?: Conversion
  /** For a column that the input lacks. */
  fill?: Fill
  backfill?: Backfill & { start: number }
}

/** What the planner needs of an input beside its footer. */
type ColumnHints = Pick<MergeInput, 'requiresAllColumns' | 'constants' | 'nameMapping' | 'projectionOf' | 'backfills'>

export interface Fill {
  /** Absent for null. */
  value: Uint8Array | undefined
  /** The source's entries that repeat deeper than this have no counterpart. */
  maxRepetition: number
}

/** In `definitions`: a null in a field that the output requires. */
export const FORBIDDEN = 0xff
const KNOWN_ENCODINGS = new Set<number>(Object.values(Encoding))

/** Tells whether the input's pages mean the same in the output as they stand, apart from any nulls to backfill. */
export function isVerbatim(plan: ColumnPlan): boolean {
  return plan.definitions === undefined && plan.conversion?.keepsBytes === true
}

/** Tells whether the column must be decoded to know that the plan works for this file. */
export function needsTrial({ source, conversion, definitions }: ColumnPlan, { rowGroups, createdBy }: Footer): boolean {
  if (conversion?.mayRefuse) return true
  if (!source || !definitions?.includes(FORBIDDEN)) return false
  const hasNoNulls = rowGroups.every(({ chunks }) => chunks[source.index].statistics?.nullCount === 0)
  return !hasNoNulls || !isTrustedColumn(createdBy, source)
}

interface KnownSchema {
  /** A plan for each column that the input has, and the match for each that it lacks. */
  columns: (ColumnPlan | ColumnMatch)[]
  hasIds: boolean
  nameMapping: NameMapping[] | undefined
}

/** Plans the columns of one schema from file after file. */
export class Planner {
  private readonly schema: FileSchema
  private readonly known = new WeakMap<FileSchema, KnownSchema>()
  private readonly projected = new WeakMap<Projection, KnownSchema['columns']>()

  constructor(schema: FileSchema) {
    this.schema = schema
  }

  /** Plans each column, in order. Throws an `UnsupportedError` with the reason where one cannot be read exactly. */
  plan(footer: Footer, input: ColumnHints): ColumnPlan[] {
    // DuckDB and Trino find only nulls in a file with neither ids nor a mapping, so a rewrite would change their answers.
    // ClickHouse 25.8 writes every file so, and those two cannot read its tables at all.
    const isUnmapped = input.nameMapping?.[0]?.isImplied && !footer.createdBy.startsWith('ClickHouse')
    const columns = input.projectionOf
      ? this.project(footer.schema, input.projectionOf(footer))
      : this.match(footer.schema, isUnmapped ? undefined : input.nameMapping).columns
    const plans = columns.map((each) => ('lacked' in each ? planFill(each, input) : each))
    for (const backfill of input.backfills ?? []) addBackfill(plans, backfill)
    checkChunksFit(plans, footer)
    return plans
  }

  private match(schema: FileSchema, nameMapping: NameMapping[] | undefined): KnownSchema {
    let known = this.known.get(schema)
    if (known && (known.hasIds || known.nameMapping === nameMapping)) return known
    const columns = planCopies(matchColumns(this.schema, schema, nameMapping))
    known = { columns, hasIds: hasFieldIds(schema.fields), nameMapping }
    this.known.set(schema, known)
    return known
  }

  private project(schema: FileSchema, projection: Projection): KnownSchema['columns'] {
    const columns = this.projected.get(projection) ?? planCopies(matchProjected(this.schema, schema, projection))
    this.projected.set(projection, columns)
    return columns
  }
}

function planCopies(matches: ColumnMatch[]): KnownSchema['columns'] {
  return matches.map((match) => (match.lacked.length > 0 ? match : planCopy(match)))
}

function planCopy({ target, source, found, conversion }: ColumnMatch): ColumnPlan {
  const levels = [...nullLevels(found), target.maxDefinition]
  const isSame = levels.every((output, input) => output === input)
  return { target, source, conversion, definitions: isSame ? undefined : Uint8Array.from(levels) }
}

function planFill({ target, source, found, lacked }: ColumnMatch, input: ColumnHints): ColumnPlan {
  const labelAt = (depth: number) => labelOf([...found.map((pair) => pair.target), ...lacked.slice(0, depth + 1)])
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

/** Maps each input definition level at which a field of the path is null or empty to the output's level. */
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
    for (const { source, target } of plans) {
      if (!source) continue
      const { codec, encodings } = chunks[source.index]
      const encoding = encodings.find((number) => !KNOWN_ENCODINGS.has(number))
      let problem: string | undefined
      if (!CODECS[codec]) problem = `uses a codec that is not supported: ${codec === 3 ? 'LZO' : `number ${codec}`}`
      else if (encoding !== undefined) problem = `uses an encoding that is not supported: number ${encoding}`
      if (problem) throw new UnsupportedError(`column ${nameOf(target)} ${problem}`)
    }
  }
}
