// Lists and maps have had several layouts. Rewriting a schema to today's changes no level and no leaf's place.
import type { NameMapping } from './merge-types.ts'
import type { GroupNode, SchemaNode } from './schema.ts'

/** Rewrites a schema so that every repeated field is the middle one of three levels. */
export function standardLayout(fields: readonly SchemaNode[]): SchemaNode[] {
  return fields.map((node) => {
    if (node.repetition !== 'REPEATED') return standardize(node)
    const { name, fieldId } = node
    const list = middleOf([{ ...node, name: 'element', fieldId: undefined, repetition: 'REQUIRED' }], 'list')
    return { name, fieldId, repetition: 'REQUIRED', logicalType: { type: 'LIST' }, children: [list] }
  })
}

function standardize(node: SchemaNode): SchemaNode {
  if (!('children' in node)) return node
  const type = node.logicalType?.type
  if (type !== 'LIST' && type !== 'MAP') return { ...node, children: standardLayout(node.children) }
  const [repeated] = node.children
  const isValid = node.children.length === 1 && repeated.repetition === 'REPEATED'
  if (isValid && 'children' in repeated && (type === 'MAP' || !isElement(repeated, node)))
    return { ...node, children: [middleOf(repeated.children, repeated.name)] }
  if (isValid && type === 'LIST')
    return { ...node, children: [middleOf([{ ...repeated, repetition: 'REQUIRED' }], 'list')] }
  return { ...node, logicalType: undefined, foreignType: `a malformed ${type}` }
}

function middleOf(children: readonly SchemaNode[], name: string): GroupNode {
  return { name, repetition: 'REPEATED', children: standardLayout(children) }
}

/** Tells a two-level list from a three-level one, by the format's backward-compatibility rules. */
function isElement({ name, children }: GroupNode, list: GroupNode): boolean {
  return (
    children.length !== 1 || children[0].repetition === 'REPEATED' || ['array', `${list.name}_tuple`].includes(name)
  )
}

export function isTwoLevelList(node: GroupNode): boolean {
  const [repeated] = node.children
  return node.logicalType?.type === 'LIST' && !(repeated && 'children' in repeated && !isElement(repeated, node))
}

export function hasFieldIds(fields: readonly SchemaNode[]): boolean {
  return fields.some((node) => node.fieldId !== undefined || ('children' in node && hasFieldIds(node.children)))
}

/** Applies a name mapping to a standard layout. Elements, keys and values go by those names, whatever the file says. */
export function withMappedIds(
  fields: readonly SchemaNode[],
  mapping: readonly NameMapping[],
  roles?: readonly string[],
): SchemaNode[] {
  return fields.map((node, place) => {
    const entry = mapping.find(({ names }) => names.includes(roles?.[place] ?? node.name))
    const mapped = { ...node, fieldId: entry?.fieldId }
    if (!('children' in node)) return mapped
    const inner = entry?.fields ?? []
    const [middle] = node.children
    if (middle?.repetition !== 'REPEATED' || !('children' in middle))
      return { ...mapped, children: withMappedIds(node.children, inner) }
    const names = node.logicalType?.type === 'MAP' ? ['key', 'value'] : ['element']
    return { ...mapped, children: [{ ...middle, children: withMappedIds(middle.children, inner, names) }] }
  })
}
