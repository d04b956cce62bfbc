// Parses a sort order such as `country, days(ts) DESC NULLS LAST`, or `zorder(lat, lon)`.
import type { ValueKind } from '../base/quantities.ts'
import { parseTransform, type Transform } from '../iceberg/transforms.ts'

export interface NamedField {
  column: string
  transform: Transform
  descending: boolean
  nullsFirst: boolean
}

export type NamedTerm = NamedField | { zOrder: string[] }

const NAME = String.raw`(?:\x60[^\x60]+\x60|"[^"]+"|[^\s,()\x60"])+`
const TERM = new RegExp(
  String.raw`\s*(?:(\w+)\s*\(\s*(${NAME}(?:\s*,\s*${NAME})*)\s*\)|(${NAME}))` +
    String.raw`(?:\s+(asc|desc))?(?:\s+nulls[\s_-]+(first|last))?\s*(?:,(?=\s*\S)|$)`,
  'giy',
)
const SYNONYMS = new Map([
  ['date', 'day'],
  ['date_hour', 'hour'],
])

const unquoted = (name: string): string => name.replace(/`([^`]+)`|"([^"]+)"/g, '$1$2')

/** Parses a transform call. The width may come before the column, as in Spark, or after it, as in Trino. */
function parseCall(name: string, args: string[]): Pick<NamedField, 'column' | 'transform'> | undefined {
  const widthAt = args.length === 2 ? args.findIndex((arg) => /^\d+$/.test(arg)) : -1
  if (args.length !== (widthAt < 0 ? 1 : 2)) return undefined
  const kind = SYNONYMS.get(name) ?? name.replace(/s$/, '')
  const transform = parseTransform(widthAt < 0 ? kind : `${kind}[${args[widthAt]}]`)
  return transform.kind === 'unknown' ? undefined : { column: unquoted(args[widthAt === 0 ? 1 : 0]), transform }
}

function parseTerm([, call, list = '', column, direction, nulls]: (string | undefined)[]): NamedTerm | undefined {
  const name = call?.toLowerCase() ?? 'identity'
  const args = column ? [column] : (list.match(new RegExp(NAME, 'g')) ?? [])
  if (name === 'zorder') return direction || nulls ? undefined : { zOrder: args.map(unquoted) }
  const field = parseCall(name, args)
  const descending = direction?.toLowerCase() === 'desc'
  return field && { ...field, descending, nullsFirst: nulls ? nulls.toLowerCase() === 'first' : !descending }
}

export const sortOrderText: ValueKind<NamedTerm[]> = {
  takes: 'columns such as "country, days(ts) DESC NULLS LAST", or zorder(a, b)',
  placeholder: 'order',
  parse(text) {
    const matches = [...text.matchAll(TERM)]
    const terms = matches.flatMap((match) => parseTerm(match) ?? [])
    const isWhole = matches.map(([matched]) => matched).join('') === text
    return isWhole && terms.length > 0 && terms.length === matches.length ? terms : undefined
  },
}
