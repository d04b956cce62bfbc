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

/** Parses one of Iceberg's properties whose default is safe. An invalid value counts as unset, and gets a warning. */
export function lenientProperty<T>(
  properties: Properties,
  name: string,
  kind: ValueKind<T>,
  warnings?: string[],
): T | undefined {
  const text = properties.get(name)
  const value = text === undefined ? undefined : kind.parse(text)
  if (text !== undefined && value === undefined)
    warnings?.push(`the table property ${name} is "${text}" and has no effect: it takes ${kind.takes}`)
  return value
}

/** Reads one of Iceberg's switches as Java does: anything but `true`, in any letter case, is false. */
export function switchProperty(properties: Properties, name: string, fallback = false): boolean {
  return (properties.get(name)?.toLowerCase() ?? String(fallback)) === 'true'
}

/** Reads a folder. A blank one counts as unset, or files would go to the root or the working directory. */
export function folderProperty(properties: Properties, name: string): string | undefined {
  const folder = properties.get(name)
  return folder?.trim() ? folder : undefined
}
