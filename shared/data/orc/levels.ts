// ORC gives each nested column its own nulls and lengths. Parquet folds those of a leaf's whole path into two levels.
import type { Presence } from '../../orc/types.ts'

/** The levels of a path so far. An entry at `maxDefinition` goes on to the next column down, and the others have ended. */
export interface Levels {
  entries: number
  /** Absent above the first list or map. */
  repetition: Uint8Array | undefined
  /** Absent while no entry has ended. */
  definition: Uint8Array | undefined
  maxDefinition: number
  maxRepetition: number
}

export function rowLevels(rows: number): Levels {
  return { entries: rows, repetition: undefined, definition: undefined, maxDefinition: 0, maxRepetition: 0 }
}

/** Goes down through a column that may be null. */
export function throughOptional(above: Levels, { present }: Presence): Levels {
  const { entries, maxDefinition: level } = above
  const below = { ...above, maxDefinition: level + 1 }
  if (!above.definition && (!present || level === 0)) return { ...below, definition: present }
  const definition = above.definition?.slice() ?? new Uint8Array(entries).fill(level)
  for (let i = 0, next = 0; i < entries; i++)
    if (definition[i] === level) definition[i] += present ? present[next++] : 1
  return { ...below, definition }
}

/** Goes down into lists or maps of these lengths. An empty one keeps its entry, which ends there. */
export function throughRepeated(above: Levels, lengths: Int32Array): Levels {
  const { maxDefinition: level } = above
  const maxRepetition = above.maxRepetition + 1
  let { entries } = above
  for (let i = 0; i < lengths.length; i++) if (lengths[i] > 1) entries += lengths[i] - 1
  const repetition = new Uint8Array(entries).fill(maxRepetition)
  const definition = new Uint8Array(entries).fill(level + 1)
  for (let i = 0, next = 0, at = 0; i < above.entries; i++) {
    const reached = above.definition ? above.definition[i] : level
    const length = reached === level ? lengths[next++] : 0
    repetition[at] = above.repetition ? above.repetition[i] : 0
    if (length === 0) definition[at] = reached
    at += length || 1
  }
  return { entries, repetition, definition, maxDefinition: level + 1, maxRepetition }
}
