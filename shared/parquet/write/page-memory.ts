import { plainBytes } from '../../base/bytes.ts'
import { freshBytes } from '../../base/object-store.ts'

const FIRST_SLAB_BYTES = 64 * 1024
/** Slabs grow fourfold up to this size. */
const SMALL_SLAB_BYTES = 4 * 1024 * 1024
/** A whole row group. Untouched memory costs nothing, while each large allocation costs a garbage collection. */
const SLAB_BYTES = 144 * 1024 * 1024

/**
 * Holds the finished pages of one row group after another, in the same memory. The first touch of fresh memory costs
 * more than the copy does, and no page keeps its input file alive.
 */
export class PageMemory {
  private readonly slabs: Uint8Array[] = []
  private current = 0
  private used = 0

  /** Copies the parts end to end. The copy is valid until `clear`. */
  keep(parts: readonly Uint8Array[], length: number): Uint8Array {
    // In a slab, a page this large could waste too much of the one before.
    if (length > SLAB_BYTES / 8) return plainBytes(Buffer.concat(parts))
    while (this.used + length > this.slab().length) {
      this.current++
      this.used = 0
    }
    const slab = this.slab()
    const start = this.used
    for (const part of parts) {
      slab.set(part, this.used)
      this.used += part.length
    }
    return slab.subarray(start, this.used)
  }

  clear(): void {
    this.current = 0
    this.used = 0
  }

  private slab(): Uint8Array {
    const { slabs, current } = this
    const grown = FIRST_SLAB_BYTES * 4 ** current
    slabs[current] ??= freshBytes(grown <= SMALL_SLAB_BYTES ? grown : SLAB_BYTES)
    return slabs[current]
  }
}
