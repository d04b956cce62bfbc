import { sameBytes } from '../../base/bytes.ts'
import { scratchInts } from '../../base/scratch.ts'
import type { Column } from '../column.ts'
import { allot, beginCall, bytesAt, copyIn, copyOut, copyTo, intsAt, kernels } from '../kernels/kernels.ts'
import {
  bytesOf,
  fixedValues,
  isWorthPicking,
  pickedValues,
  sliceValues,
  type ValueAddresses,
  type Values,
} from '../values.ts'

/** Frees the tables that nobody closes, after a failure. */
const abandoned = new FinalizationRegistry<number>((table) => kernels.freeDictionary(table))

/** An output chunk's dictionary. Its hash table is in the kernels' memory, until `close`. */
export class Dictionary {
  count = 0
  byteLength = 0
  /** Its memory, with the hash table, the spare room and the input dictionary. */
  memoryBytes = 0
  private table: number | undefined
  private readonly width: number
  /** The input dictionary that the table can translate. */
  private source: Values | undefined

  constructor(width: number) {
    this.width = width
    this.table = kernels.newDictionary(width)
    abandoned.register(this, this.table, this)
  }

  /** Returns the entries, whose bytes and offsets are valid only until the next kernel runs. */
  view(): Values {
    const { count, width } = this
    const addresses = this.addresses()
    const bytes = bytesAt(addresses.bytes, this.byteLength)
    return width > 0
      ? fixedValues(bytes, width)
      : { count, width, bytes, offsets: intsAt(addresses.offsets, count + 1) }
  }

  copy(): Values {
    const entries = this.view()
    return { ...entries, bytes: entries.bytes.slice(), offsets: entries.offsets.slice() }
  }

  /** Returns where the entries lie, which holds until the next addition. */
  addresses(): ValueAddresses {
    const table = this.openTable()
    return { bytes: kernels.dictionaryBytes(table), offsets: kernels.dictionaryOffsets(table) }
  }

  /** Writes each value's index to `out`, adding the values that are new. */
  encode(values: Values, out: Int32Array, at: number): void {
    beginCall()
    const indexes = allot(values.count * 4)
    kernels.encodeValues(this.openTable(), copyIn(bytesOf(values)), values.count, indexes)
    copyOut(indexes, out, at, values.count)
    this.refreshSizes()
  }

  /** Translates indexes into another dictionary. Only the entries that they use are added. */
  remap(source: Values, indexes: Int32Array, out: Int32Array, at: number): void {
    const table = this.openTable()
    if (this.source !== source) {
      // A sort's dictionary serves many small partitions, and is not worth copying in for each.
      if (isWorthPicking(source, indexes)) {
        this.encode(pickedValues(source, indexes), out, at)
        return
      }
      const bytes = bytesOf(source)
      const offsets = kernels.beginSource(table, source.count, bytes.length)
      if (source.width === 0) copyTo(offsets, source.offsets.subarray(0, source.count + 1))
      copyTo(offsets + (source.count + 1) * 4, bytes)
      this.source = source
    }
    beginCall()
    const translated = copyIn(indexes)
    kernels.remapIndexes(table, translated, indexes.length)
    copyOut(translated, out, at, indexes.length)
    this.refreshSizes()
  }

  /** Frees the copy of the input dictionary, when no more indexes into it are coming. */
  forgetSource(): void {
    if (!this.source) return
    this.source = undefined
    kernels.beginSource(this.openTable(), 0, 0)
    this.refreshSizes()
  }

  /** Tells whether the shorter of the two dictionaries is a prefix of the longer. */
  agreesWith(source: Values): boolean {
    const shared = Math.min(this.count, source.count)
    return sameBytes(bytesOf(sliceValues(this.view(), 0, shared)), bytesOf(sliceValues(source, 0, shared)))
  }

  /** Adds the rest of a dictionary that agrees with this one. False if it repeats an entry, as indexes then differ. */
  extendTo(source: Values): boolean {
    const rest = sliceValues(source, this.count, source.count)
    this.encode(rest, scratchInts(rest.count), 0)
    return this.count === source.count
  }

  /** Returns the size that it would have with all of these entries. */
  sizeWith(source: Values): { count: number; byteLength: number } {
    const both = new Dictionary(this.width)
    for (const entries of [this.copy(), source]) both.encode(entries, new Int32Array(entries.count), 0)
    both.close()
    return both
  }

  close(): void {
    abandoned.unregister(this)
    kernels.freeDictionary(this.openTable())
    this.table = undefined
  }

  private openTable(): number {
    if (this.table === undefined) throw new Error('a dictionary was used after it was closed')
    return this.table
  }

  private refreshSizes(): void {
    this.count = kernels.dictionaryCount(this.openTable())
    this.byteLength = kernels.dictionaryLength(this.openTable())
    this.memoryBytes = kernels.dictionaryMemory(this.openTable())
  }
}

/** Adds 0 to a float dictionary whose only zero is -0. Iceberg Java looks there for `x = 0`, and would skip the rows. */
export function withPlainZero(entries: Values, { node, width }: Column): Values {
  if (node.physicalType !== 'FLOAT' && node.physicalType !== 'DOUBLE') return entries
  const bytes = bytesOf(entries)
  const numbers = new (width === 4 ? Float32Array : Float64Array)(new Uint8Array(bytes).buffer)
  const has = (zero: number): boolean => numbers.some((each) => Object.is(each, zero))
  return has(-0) && !has(0) ? fixedValues(Buffer.concat([bytes, new Uint8Array(width)]), width) : entries
}
