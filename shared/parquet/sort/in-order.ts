// Finds out from the key columns alone whether files can simply be put end to end.
import pMap from 'p-map'
import { bufferSize } from '../../base/buffers.ts'
import { sameBytes } from '../../base/bytes.ts'
import { UnsupportedError } from '../../base/errors.ts'
import { columnsOf } from '../column.ts'
import type { FileInput } from '../merge-types.ts'
import { readColumns } from '../read-columns.ts'
import { ReadingMemory } from '../reading-memory.ts'
import type { SchemaNode } from '../schema.ts'
import type { RowSlice } from '../slices.ts'
import type { LabelOf, RowOrder } from './held-rows.ts'
import { countUpTo, keyAt, sectionOf, sectionStarts } from './keys.ts'

const FILES_AT_ONCE = 8
const BYTES_AT_ONCE = 256 * 1024 * 1024
/** However little memory a sort has, files with ordinary keys are lined up. */
const LEAST_KEY_BYTES = 1024 * 1024

/** Returns how many of these files may be open at once while their key columns are read. */
export function filesAtOnce(inputs: FileInput[]): number {
  const bytes = bufferSize(BYTES_AT_ONCE)
  const largest = inputs.reduce((most, { heldBytes }) => Math.max(most, heldBytes), bytes / FILES_AT_ONCE)
  return Math.max(1, Math.floor(bytes / largest))
}

function pruned(fields: SchemaNode[], fieldIds: number[]): SchemaNode[] {
  return fields.flatMap((node): SchemaNode[] => {
    if (!('children' in node)) return fieldIds.includes(node.fieldId ?? Number.NaN) ? [node] : []
    const children = pruned(node.children, fieldIds)
    return children.length > 0 ? [{ ...node, children }] : []
  })
}

/** Returns the index of each of these leaves in a schema. */
export function placesOf(schema: SchemaNode[], fieldIds: number[]): number[] {
  const leaves = columnsOf(schema).map(({ node }) => node.fieldId)
  return fieldIds.map((id) => leaves.indexOf(id))
}

/** Reads these leaves of a file, in this order. */
export async function* readKeyColumns(
  input: FileInput,
  schema: SchemaNode[],
  fieldIds: number[],
  memory: ReadingMemory,
): AsyncIterable<RowSlice> {
  const fields = pruned(schema, fieldIds)
  const places = placesOf(fields, fieldIds)
  for await (const { rows, columns } of readColumns(input, fields, memory))
    yield { rows, columns: places.map((place) => columns[place]) }
}

interface Span<Label> {
  first: Uint8Array
  last: Uint8Array
  section: Uint8Array
  label: Label
}

interface Ordering<Label> {
  schema: SchemaNode[]
  order: RowOrder
  labelOf: LabelOf<Label>
  memoryBytes: number
}

/** Reads a file's first and last key. Returns undefined unless it has rows, all in order and of one section. */
async function spanOf<Label>(
  input: FileInput,
  { schema, order, labelOf }: Ordering<Label>,
  memory: ReadingMemory,
): Promise<Span<Label> | undefined> {
  let span: Span<Label> | undefined
  try {
    for await (const slice of readKeyColumns(input, schema, order.fieldIds, memory)) {
      const keys = order.keysOf(slice)
      if (sectionStarts(keys, countUpTo(slice.rows))?.length !== 0) return undefined
      const [first, section] = [keyAt(keys, 0), sectionOf(keys, 0)]
      span ??= { first, last: first, section, label: labelOf(slice, 0) }
      if (Buffer.compare(span.last, first) > 0 || !sameBytes(span.section, section)) return undefined
      span.last = keyAt(keys, slice.rows - 1)
    }
  } catch (error) {
    // The sort meets the same obstacle, and reports it.
    if (error instanceof UnsupportedError) return undefined
    throw error
  }
  return span
}

/**
 * Groups the inputs by section, and lines them up so that their rows are in order. Returns undefined as soon as one
 * file is out of order or overlaps another, or their first and last keys outgrow the memory. A file's own sort order id
 * is not trusted.
 */
export async function lineUp<Input extends FileInput, Label>(
  inputs: Input[],
  ordering: Ordering<Label>,
): Promise<{ label: Label; inputs: Input[] }[] | undefined> {
  const line: (Span<Label> & { input: Input })[] = []
  const precedes = (a?: Span<Label>, b?: Span<Label>): boolean => !a || !b || Buffer.compare(a.last, b.first) <= 0
  const filled = inputs.filter(({ rowCount }) => rowCount > 0)
  const memory = new ReadingMemory(ordering.memoryBytes)
  let keyBytes = 0
  const spanIn = async (input: Input): Promise<Span<Label> | undefined> => {
    const span = await spanOf(input, ordering, memory)
    if (span) keyBytes += span.first.length + span.last.length + span.section.length
    return keyBytes <= Math.max(ordering.memoryBytes, LEAST_KEY_BYTES) ? span : undefined
  }
  // The first two files mostly decide it.
  for (let from = 0, to = 2; from < filled.length; from = to, to += FILES_AT_ONCE * 4) {
    const some = filled.slice(from, to)
    const spans = await pMap(some, spanIn, { concurrency: filesAtOnce(some) })
    for (const [i, span] of spans.entries()) {
      const at = line.findLastIndex((other) => precedes(other, span)) + 1
      if (!span || !precedes(span, line[at])) return undefined
      line.splice(at, 0, { ...span, input: some[i] })
    }
  }
  const sections: { label: Label; inputs: Input[] }[] = []
  for (const [i, { section, label, input }] of line.entries()) {
    if (i === 0 || !sameBytes(line[i - 1].section, section)) sections.push({ label, inputs: [] })
    sections[sections.length - 1].inputs.push(input)
  }
  if (sections.length === 0) return undefined
  sections[0].inputs.push(...inputs.filter(({ rowCount }) => rowCount === 0))
  return sections
}
