// Parquet's statistics give a zero as -0 in a minimum and as 0 in a maximum, and some writers copy that into manifests.
// Spark answers `min`, `max` and filters by the sign that it finds there, so a rewrite must hand it on.
import type { FileMetrics } from './manifest/types.ts'
import type { ColumnFacts } from './metrics.ts'
import { columnsOf, type Field, type Schema } from './schema.ts'

/** The field ids whose lower bound is -0, and those whose upper bound is 0. */
export interface WideZeros {
  lower: number[]
  upper: number[]
}

const [POSITIVE, NEGATIVE] = [0, 0x80]

function isZeroOf(sign: number, bound: Uint8Array | undefined): bound is Uint8Array {
  return bound?.at(-1) === sign && bound.subarray(0, -1).every((byte) => byte === 0)
}

/** Returns a function that finds the wide zeros among a file's bounds, if it has any. */
export function wideZerosUnder({ fields }: Schema): (file: FileMetrics) => WideZeros | undefined {
  const ids = columnsOf(fields).flatMap(({ id, type }) => (type.kind === 'float' || type.kind === 'double' ? id : []))
  const floats = new Set(ids)
  const idsWith = (sign: number, bounds: FileMetrics['lowerBounds']): number[] =>
    (bounds?.entries() ?? []).filter(([id, bound]) => floats.has(id) && isZeroOf(sign, bound)).map(([id]) => id)
  return ({ lowerBounds, upperBounds }) => {
    if (floats.size === 0) return undefined
    const [lower, upper] = [idsWith(NEGATIVE, lowerBounds), idsWith(POSITIVE, upperBounds)]
    return lower.length + upper.length > 0 ? { lower, upper } : undefined
  }
}

/** What an output's bounds take from its inputs. `isPartial`: it lacks some of their rows, so its bounds may be narrower. */
export interface ZeroOrigins {
  inputs: WideZeros[]
  isPartial: boolean
}

/** Widens a column's exact bounds where they are zero, and an input's were the wider zero. */
export function inheritZeros({ id, type }: Field, facts: ColumnFacts, { inputs, isPartial }: ZeroOrigins): ColumnFacts {
  if (type.kind !== 'float' && type.kind !== 'double') return facts
  const widen = (side: keyof WideZeros, from: number, to: number): Uint8Array | undefined => {
    const bound = facts[side]
    if (!isZeroOf(from, bound) || !inputs.some((input) => input[side].includes(id))) return bound
    return Uint8Array.of(...bound.subarray(0, -1), to)
  }
  const upper = widen('upper', NEGATIVE, POSITIVE)
  // Spark skips such a file for `x >= 0`, and it found these rows while a greater value was beside them.
  const hidesRows = isPartial && isZeroOf(NEGATIVE, upper)
  return { ...facts, lower: widen('lower', POSITIVE, NEGATIVE), upper: hidesRows ? undefined : upper }
}
