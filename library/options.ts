// Checks what a program passes, as the command line's parser does for the command.
import { absoluteLocation } from '../shared/adapters/files/paths.ts'
import { UsageError } from '../shared/base/errors.ts'
import type { WantedProperties } from '../shared/maintenance/properties/change.ts'
import { checkSettings } from '../shared/policy/policy.ts'
import type { Policy } from './types.ts'

/** Throws for an unknown option, since a misspelt `dryRun` would change the table. */
export function refuseUnknown(options: object, known: readonly string[]): void {
  const stray = Object.keys(options).find((name) => !known.includes(name))
  if (stray !== undefined) throw new UsageError(`there is no option ${stray} here, only ${known.join(', ')}`)
}

const LISTS = ['deleteWithin', 'include', 'exclude']
/** A snapshot id does not fit in a number, and a length of time needs its unit. */
const TEXTS = ['snapshot', 'to', 'asOf', 'branch', 'where']
const IMPORT_TEXTS = [
  'format',
  'schema',
  'location',
  'ledgerFolder',
  'timeZone',
  'separator',
  'quote',
  'escape',
  'nullValue',
]

export function textsIn(list: unknown, what: string): string[] {
  if (Array.isArray(list) && list.every((item) => typeof item === 'string')) return list
  throw new UsageError(`${what} takes an array of strings`)
}

export function checkOptions(options: object, known: readonly string[]): void {
  refuseUnknown(options, known)
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue
    if (LISTS.includes(name)) textsIn(value, name)
    if ([...TEXTS, ...IMPORT_TEXTS].includes(name) && typeof value !== 'string')
      throw new UsageError(`${name} takes a string`)
    if (name === 'specId' && !(Number.isInteger(value) && value >= 0))
      throw new UsageError('specId takes a whole number')
  }
}

/** Turns options into a call: `policy` becomes overrides, and folders become absolute. */
export function callOf<Options extends { policy?: Policy; deleteWithin?: string[] }>(options: Options) {
  const { policy = {}, deleteWithin, ...rest } = options
  if (deleteWithin?.some((folder) => folder.trim() === '')) throw new UsageError('deleteWithin has an empty folder')
  const overrides = Object.fromEntries(Object.entries(policy).map(([name, value]) => [name, String(value)]))
  checkSettings(overrides, 'flags')
  return { ...rest, overrides, deleteWithin: deleteWithin?.map(absoluteLocation) }
}

export function toSet(properties: Policy): WantedProperties {
  if (typeof properties !== 'object' || properties === null || Array.isArray(properties))
    throw new UsageError('set takes an object of properties')
  const textOf = ([name, value]: [string, unknown]): [string, string] => {
    if (['string', 'number', 'boolean', 'bigint'].includes(typeof value)) return [name, String(value)]
    throw new UsageError(`${name} takes a string, a number or a boolean; unset removes a property`)
  }
  return new Map(Object.entries(properties).map(textOf))
}

export function toUnset(names: string[]): WantedProperties {
  return new Map(textsIn(names, 'unset').map((name) => [name, null]))
}
