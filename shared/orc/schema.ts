// The footer's flat list of types, as a tree.
import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { MAX_PRECISION } from './decimals.ts'
import { LIMITS } from './limits.ts'
import type { Message } from './protobuf.ts'
import { type OrcType, TYPE_KINDS, type TypeKind } from './types.ts'

/** What Java gives a decimal that states neither precision nor scale. */
const DEFAULT_SCALE = 10
const CHILD_NAMES: Partial<Record<TypeKind, string[]>> = { list: ['element'], map: ['key', 'value'] }
/** The columns in which Hive's transactional tables wrap each row. */
const ACID_COLUMNS = /^operation,original\w+,bucket,rowid,current\w+,row$/i

const malformed = (): FormatError => new FormatError('its schema is malformed')

function readType(message: Message, id: number): { type: OrcType; childIds: number[]; names: string[] } {
  if (id >= LIMITS.types) throw new UnsupportedError(`it has more than ${LIMITS.types} columns`)
  const number = message.unsigned(1) ?? 0
  const kind = TYPE_KINDS.at(number)
  if (!kind) throw new UnsupportedError(`it has a column of an unknown type, number ${number}`)
  const childIds = message.numbers(2)
  const names =
    kind === 'struct' ? message.texts(3) : kind === 'union' ? childIds.map(String) : (CHILD_NAMES[kind] ?? [])
  const stated = message.unsigned(5)
  const [precision, scale] =
    kind !== 'decimal' ? [0, 0] : stated ? [stated, message.unsigned(6) ?? 0] : [MAX_PRECISION, DEFAULT_SCALE]
  if (names.length !== childIds.length || precision > MAX_PRECISION || scale > precision) throw malformed()
  const attributes = new Map(message.each(7, (pair) => [pair.text(1) ?? '', pair.text(2) ?? ''] as const))
  const maxLength = message.unsigned(4) ?? 0
  return {
    type: { id, kind, name: '', path: '', children: [], attributes, precision, scale, maxLength },
    childIds,
    names,
  }
}

/** Returns every type by its id. Hive's empty files list none, and get a struct without fields. */
export function readTypes(footer: Message): OrcType[] {
  const listed = footer.each(4, readType)
  if (listed.length === 0) {
    if (footer.unsigned(6)) throw malformed()
    const attributes = new Map()
    return [
      { id: 0, kind: 'struct', name: '', path: '', children: [], attributes, precision: 0, scale: 0, maxLength: 0 },
    ]
  }
  let next = 1
  const link = ({ type, childIds, names }: (typeof listed)[number], depth: number): void => {
    if (depth > LIMITS.nesting) throw new UnsupportedError(`its types are nested more than ${LIMITS.nesting} deep`)
    for (const [place, id] of childIds.entries()) {
      if (id !== next++ || id >= listed.length) throw malformed()
      const name = names[place]
      type.children.push(Object.assign(listed[id].type, { name, path: depth === 0 ? name : `${type.path}.${name}` }))
      link(listed[id], depth + 1)
    }
  }
  link(listed[0], 0)
  if (next !== listed.length) throw malformed()
  if (ACID_COLUMNS.test(listed[0].names.join())) throw new UnsupportedError("it belongs to one of Hive's ACID tables")
  return listed.map(({ type }) => type)
}

/** Returns the ids of the chosen types, of all below them, and of their ancestors. */
export function idsToRead(root: OrcType, chosen: readonly number[] = [0]): Set<number> {
  const [wanted, ids] = [new Set(chosen), new Set([0])]
  const visit = (type: OrcType, isWithin: boolean): boolean => {
    const isChosen = isWithin || wanted.has(type.id)
    const isRead = type.children.filter((child) => visit(child, isChosen)).length > 0 || isChosen
    if (isRead) ids.add(type.id)
    return isRead
  }
  visit(root, false)
  return ids
}
