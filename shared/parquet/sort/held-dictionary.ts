import { roomyViewOf } from '../../base/bytes.ts'
import { scratchInts } from '../../base/scratch.ts'
import { byteLengthOf, startOf, type ValueBuffer, type Values } from '../values.ts'

/**
 * An input's dictionary among a held column's values. A small one is copied whole. A large one is copied entry by entry
 * as rows use it, since it may be larger than the sort's memory, and serve many runs.
 */
export class HeldDictionary {
  readonly values: Values
  private readonly buffer: ValueBuffer
  private readonly start: number
  /** For each entry, 0 or one more than its place in the buffer. Absent if the dictionary was copied whole. */
  private readonly places: Int32Array | undefined

  constructor(values: Values, buffer: ValueBuffer, wholeBytes: number) {
    this.values = values
    this.buffer = buffer
    this.start = buffer.count
    if (byteLengthOf(values) <= wholeBytes) buffer.append(values)
    else this.places = new Int32Array(values.count)
  }

  /** Makes sure that these entries are in the buffer, where they lie at `start` plus the indexes that it returns. */
  store(indexes: Int32Array): { start: number; indexes: Int32Array } {
    const { values, buffer, places } = this
    if (!places) return { start: this.start, indexes }
    const view = roomyViewOf(values.bytes)
    const found = scratchInts(indexes.length)
    for (let i = 0; i < indexes.length; i++) {
      const index = indexes[i]
      if (places[index] === 0) {
        buffer.push(view, startOf(values, index), startOf(values, index + 1))
        places[index] = buffer.count
      }
      found[i] = places[index] - 1
    }
    return { start: 0, indexes: found }
  }
}
