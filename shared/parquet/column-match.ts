// Finds each wanted column in an input's schema. What it finds holds for every file with that schema.
import { UnsupportedError } from '../base/errors.ts'
import type { Column } from './column.ts'
import type { FileSchema } from './format/footer.ts'
import { describeLogicalType } from './format/logical-types.ts'
import type { SchemaNode } from './schema.ts'

export interface Pair {
  source: SchemaNode
  target: SchemaNode
}

export interface ColumnMatch {
  target: Column
  /** The fields on the way to the leaf that the input has, from the top. */
  found: Pair[]
  /** The rest of the way. */
  lacked: SchemaNode[]
  /** The leaf itself or, for one that is lacked, a leaf whose levels tell where its ancestors are null or repeat. */
  source: Column | undefined
}

/** A match for each target column, in order. Throws an `UnsupportedError` with the reason where there is none. */
export function matchColumns(target: FileSchema, input: FileSchema): ColumnMatch[] {
  const sources = new Map<SchemaNode, Column>(input.columns.map((column) => [column.node, column]))
  const leavesOf = (node: SchemaNode): Column[] =>
    'children' in node ? node.children.flatMap(leavesOf) : input.columns.filter((column) => column.node === node)
  const matches: ColumnMatch[] = []
  const add = (found: Pair[], lacked: SchemaNode[], source: Column | undefined) =>
    matches.push({ target: target.columns[matches.length], found, lacked, source })

  const guideOf = (found: Pair[], name: string): Column | undefined => {
    const ancestor = found.findLast(({ source }) => source.repetition !== 'REQUIRED')
    if (!ancestor) return undefined
    const [guide] = leavesOf(ancestor.source).sort((a, b) => a.maxRepetition - b.maxRepetition)
    if (!guide) throw new UnsupportedError(`it has an empty group in place of the parent of column ${name}`)
    return guide
  }
  const visit = (wanted: SchemaNode[], offered: SchemaNode[], ancestors: Pair[]): void => {
    for (const node of wanted) {
      const name = [...ancestors.map((pair) => pair.target.name), node.name].join('.')
      const match = findMatch(node, wanted, offered, name)
      if (!match) {
        const guide = guideOf(ancestors, name)
        for (const path of leafPaths(node)) add(ancestors, path, guide)
        continue
      }
      if (match.foreignType)
        throw new UnsupportedError(`column ${name} has a type that is not supported: ${match.foreignType}`)
      if (describe(match) !== describe(node))
        throw new UnsupportedError(`column ${name} is stored as ${describe(match)}, not as ${describe(node)}`)
      const path = [...ancestors, { source: match, target: node }]
      if ('children' in node && 'children' in match) visit(node.children, match.children, path)
      else add(path, [], sources.get(match))
    }
  }
  visit(target.fields, input.fields, [])
  return matches
}

function leafPaths(node: SchemaNode): SchemaNode[][] {
  return 'children' in node ? node.children.flatMap(leafPaths).map((path) => [node, ...path]) : [[node]]
}

export function labelOf(name: string, { fieldId }: SchemaNode): string {
  return fieldId === undefined ? name : `${name} (field id ${fieldId})`
}

function findMatch(
  node: SchemaNode,
  siblings: SchemaNode[],
  offered: SchemaNode[],
  name: string,
): SchemaNode | undefined {
  const { fieldId } = node
  // The repeated group inside a list or map has no id, and writers name it as they like.
  if (fieldId === undefined && node.repetition === 'REPEATED' && siblings.length === 1 && offered.length === 1)
    return offered[0]
  const matches = offered.filter((field) =>
    fieldId === undefined ? field.name === node.name : field.fieldId === fieldId,
  )
  if (matches.length === 1) return matches[0]
  const label = labelOf(name, node)
  if (matches.length > 1) throw new UnsupportedError(`it has ${matches.length} columns that could be ${label}`)
  if (fieldId === undefined) throw new UnsupportedError(`it lacks column ${label}`)
  if (offered.some((field) => field.fieldId === undefined))
    throw new UnsupportedError(`it has columns without field ids, and none with the id of ${label}`)
  return undefined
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
