// How large a chunk's dictionary may be. Past its usual size it doubles for as long as it pays, which
// makes the file smaller and spares expanding the inputs' dictionary pages and compressing them again.
import { type Batch, plainByteLength } from '../batch.ts'
import type { Column } from '../column.ts'
import type { WriteSettings } from '../merge-types.ts'
import { sliceValues, ValueBuffer } from '../values.ts'
import { compressedSize, indexWidth, layOutDataPage, layOutDictionaryPage, type PageFormat } from './page-encoder.ts'

export interface DictionarySize {
  count: number
  byteLength: number
}

/** Indexes are packed in at most 24 bits, and an entry takes a byte at least. */
const MAX_ENTRIES = 2 ** 24
/** Java's readers make an object for each entry of a dictionary. */
const MAX_GROWN_ENTRIES = 2 ** 20
/** One chunk may have this share of the row group's growth. */
const CHUNK_SHARE = 0.5
/** A young dictionary may cost this much more, as most of its entries are yet to be reused. It halves at each step. */
const FIRST_ALLOWANCE = 0.15
const MAX_TRIAL_BYTES = 8 * 1024 * 1024

/** What all the dictionaries of a row group may still grow by. It bounds our memory and the readers'. */
export interface SharedGrowth {
  bytes: number
}

export class DictionaryRoom {
  private granted: number
  private readonly usual: number
  private readonly most: number
  private readonly shared: SharedGrowth

  constructor({ dictionaryBytes, dictionaryGrowthBytes = 0 }: WriteSettings, shared: SharedGrowth) {
    this.granted = dictionaryBytes
    this.usual = dictionaryBytes
    this.most = dictionaryGrowthBytes * CHUNK_SHARE
    this.shared = shared
  }

  /** Whether it fits as things stand. */
  holds(size: DictionarySize): boolean {
    return this.fits(size, this.granted)
  }

  /** Whether it would fit after one more step of growth. */
  couldHold(size: DictionarySize): boolean {
    return this.fits(size, this.granted + this.nextStep())
  }

  /** Takes that step if the dictionary's cost, from `dictionaryCost`, is low enough. */
  growAt(cost: number): boolean {
    if (cost > 1 + (FIRST_ALLOWANCE * this.usual) / this.granted) return false
    const step = this.nextStep()
    this.granted += step
    this.shared.bytes -= step
    return true
  }

  private nextStep(): number {
    return Math.max(0, Math.min(this.granted, this.most - this.granted, this.shared.bytes))
  }

  private fits({ count, byteLength }: DictionarySize, bytes: number): boolean {
    return byteLength <= bytes && count <= (byteLength > this.usual ? MAX_GROWN_ENTRIES : MAX_ENTRIES)
  }
}

/** parquet-java's test of a chunk's first page, which leaves compression out. */
export function dictionaryPays({ count, byteLength }: DictionarySize, present: number, plainBytes: number): boolean {
  return byteLength + (present * indexWidth(count)) / 8 < plainBytes
}

/** The bytes of a page of indexes and of the entries that it added, over those of the same page without a dictionary. */
export function dictionaryCost(page: Batch, entriesBefore: number, column: Column, format: PageFormat): number {
  const { values, indexes } = page
  const { settings } = format
  // Values that are too large to expand for a trial are also too large to keep many of.
  if (!indexes || plainByteLength(page) > MAX_TRIAL_BYTES) return Number.POSITIVE_INFINITY
  const added = sliceValues(values, entriesBefore, values.count)
  const withDictionary =
    compressedSize(layOutDataPage(page, column, settings), format) +
    compressedSize(layOutDictionaryPage(added, settings), format)
  const expanded = new ValueBuffer(values.width)
  expanded.appendPicked(values, indexes)
  const direct = layOutDataPage({ ...page, values: expanded.values(), indexes: undefined }, column, settings)
  return withDictionary / compressedSize(direct, format)
}
