import type { Column } from '../column.ts'
import type { WriteSettings } from '../merge-types.ts'
import { byteLengthOf, type Values } from '../values.ts'
import { indexWidth } from './page-encoder.ts'

interface DictionarySize {
  count: number
  byteLength: number
}

/** Indexes are packed in at most 24 bits, and an entry takes a byte at least. */
const MAX_ENTRIES = 2 ** 24

export function sizeOf(entries: Values): DictionarySize {
  return { count: entries.count, byteLength: byteLengthOf(entries) }
}

/** Decides whether one chunk has a dictionary, and how large it may be. */
export class DictionaryRules {
  readonly isAllowed: boolean
  /** Plain values would be much larger. So it is kept whatever the first page says, and grows as far as it may. */
  isFavoured = false
  private readonly usualBytes: number
  private readonly grownBytes: number

  constructor({ node }: Column, settings: WriteSettings) {
    const { columnDictionaries, usesDictionaries = true, dictionaryBytes, grownDictionaryBytes } = settings
    const isWanted = columnDictionaries?.get(node.fieldId ?? Number.NaN) ?? usesDictionaries
    this.isAllowed = isWanted && dictionaryBytes > 0 && node.physicalType !== 'BOOLEAN'
    this.usualBytes = dictionaryBytes
    this.grownBytes = grownDictionaryBytes ?? dictionaryBytes
  }

  get mostBytes(): number {
    return this.isFavoured ? this.grownBytes : this.usualBytes
  }

  hasRoomFor({ count, byteLength }: DictionarySize): boolean {
    return count <= MAX_ENTRIES && byteLength <= this.mostBytes
  }

  /** Tells whether the dictionary of a new chunk could be this large. */
  couldHold(bytes: number): boolean {
    return this.isAllowed && bytes <= this.grownBytes
  }

  /** Tells whether a dictionary of this size is worth having for `present` values that take `plainBytes` without it. */
  pays(size: DictionarySize, present: number, plainBytes: number): boolean {
    const isSmaller = size.byteLength + (present * indexWidth(size.count)) / 8 < plainBytes
    return this.hasRoomFor(size) && (isSmaller || (this.isFavoured && size.count > 0))
  }
}
