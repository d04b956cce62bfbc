// Decides, from footers alone, how each output column is made from an input. `convertBatch` carries that out.
import { UnsupportedError } from '../base/errors.ts'
import type { Batch } from './batch.ts'
import { FormatError } from './bytes.ts'
import { type Column, nameOf } from './column.ts'
import { CODECS, Encoding } from './format/constants.ts'
import type { FileSchema, Footer } from './format/footer.ts'
import { describeLogicalType } from './format/logical-types.ts'
import type { SchemaNode } from './schema.ts'

export interface ColumnPlan {
  source: Column
  target: Column
  /** The output's definition level for each of the input's. Absent where they are the same. */
  definitions: Uint8Array | undefined
}

/** In `definitions`: a null in a field that the output requires. */
const FORBIDDEN = 0xff
const KNOWN_ENCODINGS = new Set<number>(Object.values(Encoding))

/** Whether the input's pages mean the same in the output as they stand. */
export function isVerbatim(plan: ColumnPlan): boolean {
  return plan.definitions === undefined
}

/** A plan for each target column, in order. Throws an `UnsupportedError` with the reason where there is none. */
export function planColumns(target: FileSchema, input: FileSchema): ColumnPlan[] {
  const sources = new Map<SchemaNode, Column>(input.columns.map((column) => [column.node, column]))
  const plans: ColumnPlan[] = []
  const visit = (wanted: SchemaNode[], offered: SchemaNode[], ancestors: Pair[]): void => {
    for (const node of wanted) {
      const name = [...ancestors.map((pair) => pair.target.name), node.name].join('.')
      const match = findMatch(node, wanted, offered, name)
      if (describe(match) !== describe(node) || match.foreignType) {
        throw new UnsupportedError(
          match.foreignType
            ? `column ${name} has a type that is not supported: ${match.foreignType}`
            : `column ${name} is stored as ${describe(match)}, not as ${describe(node)}`,
        )
      }
      const path = [...ancestors, { source: match, target: node }]
      const source = sources.get(match)
      if ('children' in node && 'children' in match) visit(node.children, match.children, path)
      else if (source) plans.push({ source, target: target.columns[plans.length], definitions: mapDefinitions(path) })
    }
  }
  visit(target.fields, input.fields, [])
  return plans
}

interface Pair {
  source: SchemaNode
  target: SchemaNode
}

function findMatch(node: SchemaNode, siblings: SchemaNode[], offered: SchemaNode[], name: string): SchemaNode {
  const { fieldId } = node
  // The repeated group inside a list or map has no id, and writers name it as they like.
  if (fieldId === undefined && node.repetition === 'REPEATED' && siblings.length === 1 && offered.length === 1)
    return offered[0]
  const matches = offered.filter((field) =>
    fieldId === undefined ? field.name === node.name : field.fieldId === fieldId,
  )
  if (matches.length === 1) return matches[0]
  const label = fieldId === undefined ? name : `${name} (field id ${fieldId})`
  if (matches.length > 1) throw new UnsupportedError(`it has ${matches.length} columns that could be ${label}`)
  if (fieldId !== undefined && offered.some((field) => field.fieldId === undefined)) {
    throw new UnsupportedError(`it has columns without field ids, and none with the id of ${label}`)
  }
  throw new UnsupportedError(`it lacks column ${label}`)
}

/** Equivalent spellings of a type have the same description. */
function describe(node: SchemaNode): string {
  const logical = node.logicalType && describeLogicalType(node.logicalType)
  const prefix = node.repetition === 'REPEATED' ? 'repeated ' : ''
  if ('children' in node) return prefix + (logical ?? 'group')
  const physical =
    node.physicalType === 'FIXED_LEN_BYTE_ARRAY' ? `${node.physicalType}(${node.typeLength})` : node.physicalType
  const isImplied = logical === undefined || logical === `INTEGER(${node.physicalType.slice('INT'.length)}, signed)`
  return prefix + (isImplied ? physical : `${physical} ${logical}`)
}

function mapDefinitions(path: Pair[]): Uint8Array | undefined {
  const levels: number[] = []
  let level = 0
  for (const { source, target } of path) {
    if (source.repetition !== 'REQUIRED') levels.push(target.repetition === 'REQUIRED' ? FORBIDDEN : level)
    if (target.repetition !== 'REQUIRED') level++
  }
  levels.push(level)
  return levels.every((output, input) => output === input) ? undefined : Uint8Array.from(levels)
}

/** Throws an `UnsupportedError` with the reason if this file's chunks cannot follow the plans. */
export function checkChunksFit(plans: readonly ColumnPlan[], footer: Footer): void {
  for (const { chunks } of footer.rowGroups) {
    for (const { source, target, definitions } of plans) {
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

export function convertBatch({ definitions, target }: ColumnPlan, batch: Batch): Batch {
  if (!definitions) return batch
  const definition = batch.definition?.map((level) => definitions[level])
  if (definition?.includes(FORBIDDEN))
    throw new FormatError('it holds a null although its statistics say that it has none')
  return { ...batch, definition, maxDefinition: target.maxDefinition }
}
