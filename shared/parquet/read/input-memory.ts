/** Files of a table differ a little in size, and should still fit each other's memory. */
const HEADROOM = 1.25
/** Memory for less is cheap to get. */
const LEAST_BYTES = 32 * 1024
const MAX_FREE_BLOCKS = 4

/** Memory for fetched files, used again and again: each 20 MB or so of new memory costs a full garbage collection. */
export class InputMemory {
  private readonly own = new WeakSet<ArrayBufferLike>()
  private readonly free: ArrayBufferLike[] = []

  /** The content is arbitrary. */
  readonly allocate = (length: number): Uint8Array => {
    const at = this.free.findIndex(({ byteLength }) => byteLength >= length && byteLength <= length * 2)
    if (at >= 0) return new Uint8Array(this.free.splice(at, 1)[0], 0, length)
    const isKept = length >= LEAST_BYTES
    const { buffer } = Buffer.allocUnsafeSlow(isKept ? Math.ceil(length * HEADROOM) : length)
    if (isKept) this.own.add(buffer)
    return new Uint8Array(buffer, 0, length)
  }

  /** Nothing may look at these bytes afterwards. Memory from elsewhere is left alone. */
  recycle({ buffer }: Uint8Array): void {
    if (this.own.has(buffer) && this.free.push(buffer) > MAX_FREE_BLOCKS) this.free.shift()
  }
}
