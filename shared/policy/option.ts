import { UsageError } from '../base/errors.ts'
import type { ValueKind } from '../base/quantities.ts'
import { lenientProperty, type Properties, property } from '../iceberg/properties.ts'

/** One setting. Its definition yields the parser, the type, the command's flag and the reference page. */
export interface Option<T> {
  /** Its name as a table property and as a setting of the stack. */
  property: string
  /** The flag's name, without dashes. Absent if no command takes it. */
  flag?: string
  /** The equivalent Iceberg property, used if `property` is not set. If it is lenient, a bad value counts as unset. */
  iceberg?: { property: string; kind: ValueKind<NonNullable<T>>; isLenient?: boolean }
  /** Set if the option describes one table, and so cannot be a setting of the stack. */
  tableOnly?: boolean
  kind: ValueKind<NonNullable<T>>
  default: T
  /** The default as the help shows it, if that differs from its value. */
  defaultText?: string
  help: string
}

export type Options = Record<string, Option<unknown>>
export type Resolved<O extends Options> = { [K in keyof O]: O[K] extends Option<infer T> ? T : never }

/** Settings from outside the table, by property name. */
export interface Layers {
  /** The stack's settings. Table properties override them. */
  settings?: Record<string, string>
  /** A command's flags. They override table properties. */
  overrides?: Record<string, string>
  /** The stack's `memorySize`, which lowers the settings that it cannot hold. */
  memoryMb?: number
}

/** Fixes `T` for each entry of a table of options. */
export function option<T>(definition: Option<T>): Option<T> {
  return definition
}

export function parseSetting<T>(kind: ValueKind<T>, name: string, text: string | undefined): T | undefined {
  if (text === undefined) return undefined
  const value = kind.parse(String(text))
  if (value === undefined) throw new UsageError(`${name} is "${text}", but it takes ${kind.takes}`)
  return value
}

/** Resolves each option from the first that is set: flag, table property, the stack's setting, default. */
export function resolveOptions<O extends Options>(
  options: O,
  properties: Properties,
  layers: Layers,
  warnings?: string[],
): Resolved<O> {
  const resolve = ({ property: name, flag, iceberg, kind, default: fallback }: Option<unknown>): unknown =>
    parseSetting(kind, flag ? `--${flag}` : name, layers.overrides?.[name]) ??
    property(properties, name, kind) ??
    (iceberg &&
      (iceberg.isLenient ? lenientProperty : property)(properties, iceberg.property, iceberg.kind, warnings)) ??
    parseSetting(kind, `the setting ${name}`, layers.settings?.[name]) ??
    fallback
  return Object.fromEntries(Object.entries(options).map(([key, each]) => [key, resolve(each)])) as Resolved<O>
}
