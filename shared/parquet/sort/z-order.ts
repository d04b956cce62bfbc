// A Z-order interleaves the bits of several columns' ranks. Ranks, and not the values' own bits, give each column the
// same say, whatever its range, its skew or the prefix that its strings share.
import { compareKey, countUpTo, type KeyPart, newKeyList, pickOf } from './keys.ts'

const RANK_BITS = 12
/** Values that begin with so many equal bytes share a rank. Whole ones could make a sample of gigabytes. */
const SAMPLED_BYTES = 1024

/** Ascending. A key up to `bounds[i]`, and past the bound before, has `ranks[i]`. */
export interface RankScale {
  bounds: Uint8Array[]
  ranks: number[]
}

/** Returns the beginnings of the keys of every `spacing`-th row, from row `first`. */
export function sampleKeys(part: KeyPart, first: number, spacing: number): Uint8Array[] {
  const keys: Uint8Array[] = []
  const { bytes, offsets } = part
  for (let row = first; row < part.picks.length; row += spacing) {
    const pick = pickOf(part, row)
    keys.push(bytes.slice(offsets[pick], Math.min(offsets[pick + 1], offsets[pick] + SAMPLED_BYTES)))
  }
  return keys
}

export function rankScaleOf(sample: Uint8Array[]): RankScale {
  const sorted = sample.toSorted(Buffer.compare)
  const scale: RankScale = { bounds: [], ranks: [] }
  for (let from = 0, to = 1; from < sorted.length; from = to++) {
    while (to < sorted.length && Buffer.compare(sorted[from], sorted[to]) === 0) to++
    // A frequent value takes the middle of the ranks that it covers.
    const rank = Math.floor(((from + to) / 2 / sorted.length) * 2 ** RANK_BITS)
    if (scale.ranks.at(-1) === rank) scale.bounds[scale.bounds.length - 1] = sorted[from]
    else {
      scale.bounds.push(sorted[from])
      scale.ranks.push(rank)
    }
  }
  return scale
}

/** Looks up the rank of each key in the part's list. */
function ranksOf(part: KeyPart, { bounds, ranks }: RankScale): Uint16Array {
  const found = new Uint16Array(part.offsets.length - 1)
  for (let i = 0; i < found.length; i++) {
    let low = 0
    for (let high = bounds.length - 1; low < high; ) {
      const middle = (low + high) >> 1
      if (compareKey(part, i, bounds[middle]) > 0) low = middle + 1
      else high = middle
    }
    found[i] = ranks[low] ?? 0
  }
  return found
}

export function zOrderPart(parts: readonly KeyPart[], scales: readonly RankScale[], rows: number): KeyPart {
  const width = Math.ceil((parts.length * RANK_BITS) / 8)
  // As in every part, the last key is for nulls. No row picks it.
  const { bytes, offsets } = newKeyList(rows + 1, rows * width)
  for (let row = 0; row <= rows + 1; row++) offsets[row] = Math.min(row, rows) * width
  for (const [column, part] of parts.entries()) {
    const ranks = ranksOf(part, scales[column])
    for (let row = 0; row < rows; row++) {
      const rank = ranks[pickOf(part, row)]
      for (let bit = RANK_BITS - 1, at = column; bit >= 0; bit--, at += parts.length)
        bytes[row * width + (at >> 3)] |= ((rank >> bit) & 1) << (7 - (at & 7))
    }
  }
  return { bytes, offsets, picks: countUpTo(rows) }
}
