// Finds each wanted column in an input's schema. What it finds holds for every file with that schema.
import { UnsupportedError } from '../base/errors.ts'
import { type Column, columnsOf, type FileSchema } from './column.ts'
import { type Conversion, conversionOf, describeType } from './conversions.ts'
import type { NameMapping, Projection } from './merge-types.ts'
import type { GroupNode, SchemaNode } from './schema.ts'
import { hasFieldIds, standardLayout, withMappedIds } from './standard-layout.ts'

export interface Pair {
  source: SchemaNode
  target: SchemaNode
}

export interface ColumnMatch {
  target: Column
  /** The fields on the path to the leaf that the input has, from the top. */
  found: Pair[]
  /** The remaining fields on that path, which the input lacks. */
  lacked: SchemaNode[]
  /** The leaf itself or, for one that is lacked, a leaf whose levels tell where its ancestors are null or repeat. */
  source: Column | undefined
  conversion?: Conversion
}

const UNMAPPED = 'it has no field ids, and there is no name mapping'

/** Matches each target column, in order. Throws an `UnsupportedError` with the reason where one has no match. */
export function matchColumns(target: FileSchema, input: FileSchema, nameMapping?: NameMapping[]): ColumnMatch[] {
  let fields = standardLayout(input.fields)
  // As in Iceberg Java, a single id anywhere in the file turns the mapping off.
  const needsMapping = !hasFieldIds(fields) && hasFieldIds(target.fields)
  if (needsMapping) {
    if (!nameMapping) throw new UnsupportedError(UNMAPPED)
    fields = withMappedIds(fields, nameMapping)
    if (nameMapping[0]?.isImplied) checkPositions(fields)
    if (!hasFieldIds(fields)) throw new UnsupportedError('it has no field ids, and no column in the name mapping')
  }
  return matchProjected(target, input, { fields, conversionOf }, needsMapping ? nameMapping : undefined)
}

/** Matches the columns of an input whose ids are settled. `nameMapping` is given where they came from it. */
export function matchProjected(
  target: FileSchema,
  input: FileSchema,
  projection: Projection,
  nameMapping?: NameMapping[],
): ColumnMatch[] {
  const matcher = new Matcher(target, input, projection, nameMapping)
  matcher.visit(standardLayout(target.fields), projection.fields, [])
  return matcher.matches
}

/** Tells whether a column is or holds a struct. */
function hasStruct(node: SchemaNode): boolean {
  return 'children' in node && ((!node.logicalType && node.repetition !== 'REPEATED') || node.children.some(hasStruct))
}

/** Without ids or a mapping, Iceberg Java numbers a file's top columns from 1, and ClickHouse goes by their names. */
function checkPositions(fields: SchemaNode[]): void {
  for (const [i, node] of fields.entries()) {
    const refuse = (problem: string) => new UnsupportedError(`${UNMAPPED}. Its column ${node.name} ${problem}`)
    if (node.fieldId !== i + 1) throw refuse('is not the same by position as by name')
    if (hasStruct(node)) throw refuse('holds a struct, which Iceberg Java then reads as null')
  }
}

export function labelOf(path: readonly SchemaNode[]): string {
  const name = path.map((node) => node.name).join('.')
  const fieldId = path.at(-1)?.fieldId
  return fieldId === undefined ? name : `${name} (field id ${fieldId})`
}

class Matcher {
  readonly matches: ColumnMatch[] = []
  private readonly target: FileSchema
  private readonly projection: Projection
  private readonly sources: Map<SchemaNode, Column>
  /** Present where it gave the input its ids. */
  private readonly nameMapping: NameMapping[] | undefined

  constructor(target: FileSchema, input: FileSchema, projection: Projection, nameMapping: NameMapping[] | undefined) {
    this.target = target
    this.projection = projection
    this.sources = new Map(columnsOf(projection.fields).map(({ node, index }) => [node, input.columns[index]]))
    this.nameMapping = nameMapping
  }

  visit(wanted: SchemaNode[], offered: SchemaNode[], ancestors: Pair[]): void {
    for (const node of wanted) {
      const path = [...ancestors.map((pair) => pair.target), node]
      const match = node.repetition === 'REPEATED' ? offered[0] : this.find(node, offered, path)
      if (match) this.pair([...ancestors, { source: match, target: node }], match, node)
      else {
        const source = this.guideOf(ancestors, path)
        for (const lacked of leafPaths(node)) this.add({ found: ancestors, lacked, source })
      }
    }
  }

  private pair(found: Pair[], match: SchemaNode, node: SchemaNode): void {
    const refuse = (problem: string) =>
      new UnsupportedError(`column ${found.map(({ target }) => target.name).join('.')} ${problem}`)
    if (match.foreignType) throw refuse(`has a type that is not supported: ${match.foreignType}`)
    const source = this.sources.get(match)
    const conversion = source && 'physicalType' in node && this.projection.conversionOf(source.node, node)
    if (conversion) this.add({ found, lacked: [], source, conversion })
    else if ('children' in node && 'children' in match && isSameKind(match, node)) {
      if (node.logicalType?.type === 'VARIANT' && match.children.length > node.children.length)
        throw refuse('is a shredded variant, which is not supported')
      this.visit(node.children, match.children, found)
    } else throw refuse(`is stored as ${describeType(match)}, not as ${describeType(node)}`)
  }

  private add(match: Omit<ColumnMatch, 'target'>): void {
    this.matches.push({ ...match, target: this.target.columns[this.matches.length] })
  }

  /** Finds a field among its siblings. Returns undefined only if the file was certainly written without it. */
  private find(node: SchemaNode, offered: SchemaNode[], path: SchemaNode[]): SchemaNode | undefined {
    const { fieldId } = node
    const matches = offered.filter((field) =>
      fieldId === undefined ? field.name === node.name : field.fieldId === fieldId,
    )
    if (matches.length === 1) return matches[0]
    const label = labelOf(path)
    if (matches.length > 1) throw new UnsupportedError(`it has ${matches.length} columns that could be ${label}`)
    // Only a struct gains fields.
    if (fieldId === undefined || path.at(-2)?.repetition === 'REPEATED')
      throw new UnsupportedError(`it lacks column ${label}`)
    const unknown = offered.filter((field) => field.fieldId === undefined)
    if (unknown.length === 0) return undefined
    // Iceberg Java reads null here, and PyIceberg turns to the mapping.
    if (!this.nameMapping)
      throw new UnsupportedError(`it has columns without field ids, and none with the id of ${label}`)
    // Readers see null, but the mapping can still be mended, as long as the values exist.
    const names = [node.name, ...mappedNames(this.nameMapping, fieldId)].map((name) => name.toLowerCase())
    const namesake = unknown.find(({ name }) => names.includes(name.toLowerCase()))
    if (namesake)
      throw new UnsupportedError(`the name mapping leaves out its column ${namesake.name}, which may be ${label}`)
    return undefined
  }

  private guideOf(found: Pair[], path: SchemaNode[]): Column | undefined {
    const ancestor = found.findLast(({ source }) => source.repetition !== 'REQUIRED')
    if (!ancestor) return undefined
    const [guide] = leafPaths(ancestor.source)
      .flatMap((nodes) => this.sources.get(nodes[nodes.length - 1]) ?? [])
      .sort((a, b) => a.maxRepetition - b.maxRepetition)
    if (!guide) throw new UnsupportedError(`it has an empty group where column ${labelOf(path)} belongs`)
    return guide
  }
}

/** Tells whether two groups are of one kind. Iceberg wrote variants before Parquet had an annotation for them. */
function isSameKind(source: GroupNode, target: GroupNode): boolean {
  const [offered, wanted] = [source.logicalType?.type, target.logicalType?.type]
  return offered === wanted || (offered === undefined && wanted === 'VARIANT')
}

function leafPaths(node: SchemaNode): SchemaNode[][] {
  return 'children' in node ? node.children.flatMap(leafPaths).map((path) => [node, ...path]) : [[node]]
}

function mappedNames(mapping: readonly NameMapping[], fieldId: number): string[] {
  return mapping.flatMap((entry) =>
    entry.fieldId === fieldId ? entry.names : mappedNames(entry.fields ?? [], fieldId),
  )
}
