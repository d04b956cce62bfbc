/** Files of a table differ a little in size, and should still fit each other's memory. */
const HEADROOM = 1.25
const MAX_FREE_BLOCKS = 2

/** Reuses the buffers of fetched files, since new memory costs page faults and garbage collections. */
export class InputMemory {
  private readonly own = new WeakSet<ArrayBufferLike>()
  private readonly free: ArrayBufferLike[] = []

  /** Returns uninitialised bytes. */
  readonly allocate = (length: number): Uint8Array => {
    const at = this.free.findIndex(({ byteLength }) => byteLength >= length && byteLength <= length * 2)
    if (at >= 0) return new Uint8Array(this.free.splice(at, 1)[0], 0, length)
    const { buffer } = Buffer.allocUnsafeSlow(Math.ceil(length * HEADROOM))
    this.own.add(buffer)
    return new Uint8Array(buffer, 0, length)
  }

  /** Takes bytes back for reuse, so nothing may read them afterwards. Memory from elsewhere is ignored. */
  recycle({ buffer }: Uint8Array): void {
    if (this.own.has(buffer) && this.free.push(buffer) > MAX_FREE_BLOCKS) this.free.shift()
  }
}
