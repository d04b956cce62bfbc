// The name mapping, by which readers find the columns of a file that has no field ids.
import { messageOf, PropertyError } from '../base/errors.ts'
import { type Json, JsonFields, parseJson } from './metadata/json.ts'
import type { Field } from './schema.ts'

export const NAME_MAPPING = 'schema.name-mapping.default'

export interface MappedField {
  names: string[]
  fieldId?: number
  fields?: MappedField[]
}

function parseMappings(list: Json[]): MappedField[] {
  return list.map((json) => {
    const mapping = new JsonFields(json, 'a mapping')
    const fields = mapping.has('fields') ? parseMappings(mapping.list('fields')) : undefined
    return { names: mapping.list('names').map(String), fieldId: mapping.optionalNumber('field-id'), fields }
  })
}

export function parseNameMapping(text: string): MappedField[] {
  try {
    const json = parseJson(text)
    if (!Array.isArray(json)) throw new TypeError('it is not a list')
    return parseMappings(json)
  } catch (cause) {
    throw new PropertyError(`the table property ${NAME_MAPPING} takes a JSON list of mappings: ${messageOf(cause)}`, {
      cause,
    })
  }
}

/** A name that is taken stays with its field, since the table's older files depend on it. */
function extended(mapping: MappedField[], fields: Field[]): MappedField[] {
  const taken = new Set(mapping.flatMap(({ names }) => names))
  const entries = [...mapping]
  for (const { id, name, type } of fields) {
    const known = mapping.findIndex(({ fieldId }) => fieldId === id)
    const { names = [], fields: inner } = mapping[known] ?? {}
    entries[known < 0 ? entries.length : known] = {
      fieldId: id,
      names: taken.has(name) ? names : [...names, name],
      fields: 'fields' in type ? extended(inner ?? [], type.fields) : inner,
    }
  }
  return entries
}

function toJson({ fieldId, names, fields }: MappedField): object {
  return { 'field-id': fieldId, names, fields: fields?.map(toJson) }
}

/** Returns the property's value that maps each field's name. It is `existing` itself where that needs no change. */
export function nameMappingText(fields: Field[], existing?: string): string {
  const before = existing === undefined ? [] : parseNameMapping(existing)
  const [old, text] = [before, extended(before, fields)].map((mapping) => JSON.stringify(mapping.map(toJson)))
  return existing !== undefined && text === old ? existing : text
}
