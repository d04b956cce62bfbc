// Why a job did nothing, and what would change that. Advice is tried on the job's own plan before it is given.
import type { Table } from '../iceberg/table.ts'
import { type Layers, type Option, resolveOptions } from '../policy/option.ts'

export interface WhyNothing {
  /** Names the kind of reason, for programs. */
  cause: string
  /** Has the threshold and the count. */
  reason: string
  /** A sentence on what would make the job do something. Absent where nothing would. */
  advice?: string
  /** The flags that the advice names, as arguments of the command. */
  flags?: string[]
  /** Those of them that are settings, by property name, as the library's `policy` takes them. */
  policy?: Record<string, string>
}

/** A setting that may be what holds a job back. */
export interface Lever {
  option: Pick<Option<unknown>, 'property' | 'flag'>
  /** The values to try, the mildest first. */
  values: string[]
  cause: string
  reason: string
  /** What must hold for a value to be safe, in words that follow "if". */
  condition?(value: string): string | undefined
}

export type Overrides = Record<string, string>

/** Words advice that consists of flags. `effect` follows "would". */
export function advising(flags: string[], command: string, effect: string): Pick<WhyNothing, 'advice' | 'flags'> {
  const typed = flags.map((flag) => flag || "''").join(' ')
  return { advice: `With ${typed}, firn ${command} would ${effect}.`, flags }
}

/**
 * Finds the fewest levers, each at its mildest value, with which the job has work. Of two that would each do, it keeps
 * the earlier. Returns undefined if all of them together are not enough.
 */
export async function findRemedy(
  levers: Lever[],
  hasWork: (overrides: Overrides) => boolean | Promise<boolean>,
  { command, effect }: { command: string; effect: string },
): Promise<WhyNothing | undefined> {
  const chosen = new Map<Lever, string | undefined>(levers.map((lever) => [lever, lever.values.at(-1)]))
  const pulled = () => [...chosen].flatMap(([lever, value]) => (value === undefined ? [] : [{ ...lever, value }]))
  const policy = () => Object.fromEntries(pulled().map(({ option, value }) => [option.property, value]))
  if (levers.length === 0 || !(await hasWork(policy()))) return undefined
  for (const lever of levers.toReversed()) {
    for (const value of [undefined, ...lever.values]) {
      chosen.set(lever, value)
      if (value === lever.values.at(-1) || (await hasWork(policy()))) break
    }
  }
  const needed = pulled()
  if (needed.length === 0) return undefined
  const flags = needed.flatMap(({ option, value }) => [`--${option.flag}`, value])
  const conditions = needed.flatMap(({ condition, value }) => condition?.(value) ?? [])
  const caution = conditions.length > 0 ? `, which is safe only if ${conditions.join(', and ')}` : ''
  return {
    cause: needed[0].cause,
    reason: [...new Set(needed.map(({ reason }) => reason))].join('; '),
    ...advising(flags, command, effect + caution),
    policy: policy(),
  }
}

const ROUND_AGES = {
  '30d': 43_200,
  '7d': 10_080,
  '3d': 4320,
  '1d': 1440,
  '12h': 720,
  '1h': 60,
  '10m': 10,
  '1m': 1,
  '0s': 0,
}

/** Lists the round ages that something of this age has passed, the longest first. */
export function agesBelow(ageMs: number): string[] {
  return Object.entries(ROUND_AGES).flatMap(([text, minutes]) =>
    minutes === 0 || minutes * 60_000 < ageMs ? text : [],
  )
}

/** Explains a job that its switch turns off. `command` runs it all the same. */
export function switchedOff(enabled: Option<boolean>, command: string) {
  return ({ metadata }: Table, layers: Layers): WhyNothing | undefined => {
    if (resolveOptions({ enabled }, metadata.properties, layers).enabled) return undefined
    return {
      cause: 'off',
      reason: `${enabled.property} is false`,
      advice: `Set it to true, or run firn ${command}, which works either way.`,
      policy: { [enabled.property]: 'true' },
    }
  }
}

/** Explains a job that deletes, and so is off until its `enabled` or its `olderThan` is set. */
export function notAskedFor(
  { enabled, olderThan }: Record<'enabled' | 'olderThan', Option<unknown>>,
  { metadata }: Table,
  layers: Layers,
): WhyNothing {
  const isSwitchedOff = resolveOptions({ enabled }, metadata.properties, layers).enabled === false
  return {
    cause: 'off',
    reason: isSwitchedOff
      ? `${enabled.property} is false`
      : `neither ${olderThan.property} nor ${enabled.property} is set`,
    ...advising([`--${enabled.flag}`, 'true'], 'maintain', 'run it'),
    policy: { [enabled.property]: 'true' },
  }
}
