import { PropertyError } from '../base/errors.ts'
import type { ValueKind } from '../base/quantities.ts'

export type Properties = ReadonlyMap<string, string>

/** Parses a table property. Returns undefined if it is not set, and throws if it is invalid. */
export function property<T>(properties: Properties, name: string, kind: ValueKind<T>): T | undefined {
  const text = properties.get(name)
  if (text === undefined) return undefined
  const value = kind.parse(text)
  if (value === undefined)
    throw new PropertyError(`the table property ${name} is "${text}", but it takes ${kind.takes}`)
  return value
}
