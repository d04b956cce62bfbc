// Watches the bytes that are alive, which unlike the resident size do not depend on when garbage is collected.
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { withScratch } from '../../../../shared/base/scratch.ts'
import type { SpillSpace } from '../../../../shared/base/spill.ts'
import { kernels } from '../../../../shared/parquet/kernels/kernels.ts'

export const MB = 2 ** 20
const WATCHED_BYTES = 16 * 1024

setFlagsFromString('--expose-gc')
const collect = runInNewContext('gc')

/** Spills to strings, which the gauge does not count, and which are quicker than a disk for many small blocks. */
export const unwatchedSpill: SpillSpace = {
  async create() {
    const blocks = new Map<number, string>()
    let size = 0
    return {
      async append(bytes) {
        blocks.set(size, Buffer.from(bytes).toString('latin1'))
        size += bytes.length
        return size - bytes.length
      },
      read: async (offset, length) => new Uint8Array(Buffer.from(blocks.get(offset).slice(0, length), 'latin1')),
      close: async () => blocks.clear(),
    }
  },
}

/** Collects garbage, by ever costlier means, until the arrays take at most `enough` or all of them are alive. */
function arrayBytes(enough: number): number {
  // Arrays are freed in the background, and a collection waits for those of the one before.
  for (const isMinor of [true, true, false, true, false, false]) {
    const bytes = process.memoryUsage().arrayBuffers
    if (bytes <= enough) return bytes
    if (isMinor) collect({ type: 'minor' })
    else collect()
  }
  return process.memoryUsage().arrayBuffers
}

/**
 * Runs `work`, and throws if it ever holds more than `budget` bytes in arrays and in the kernels' memory. That is looked
 * at after each large allocation. Memory that is reserved and never touched counts too.
 */
export async function withinBudget<T>(budget: number, work: () => Promise<T>): Promise<T> {
  // The scratch memory is allocated once for a process.
  withScratch(() => {})
  const before = arrayBytes(0)
  const blocks = new Map<number, number>()
  let excess: Error | undefined
  const check = () => {
    const room = before + budget - [...blocks.values()].reduce((sum, bytes) => sum + bytes, 0)
    const over = excess ? 0 : arrayBytes(room) - room
    if (over > 0)
      excess = new Error(`it held ${((budget + over) / MB).toFixed(1)} MB, of a budget of ${budget / MB} MB`)
  }
  const watched = (type) =>
    new Proxy(type, {
      construct(_, args) {
        const array = new type(...args)
        if (typeof args[0] === 'number' && array.byteLength >= WATCHED_BYTES) check()
        return array
      },
    })
  const arrays = { Uint8Array, Int32Array }
  const own = { ...kernels }
  const taken = (address: number, bytes: number) => {
    const growth = bytes - (blocks.get(address >>> 0) ?? 0)
    blocks.set(address >>> 0, bytes)
    if (growth >= WATCHED_BYTES) check()
  }
  const freeing = (free) => (address: number) => {
    blocks.delete(address >>> 0)
    return free(address)
  }
  Object.assign(globalThis, { Uint8Array: watched(Uint8Array), Int32Array: watched(Int32Array) })
  Object.assign(kernels, {
    allocate(bytes: number) {
      const address = own.allocate(bytes)
      taken(address, bytes)
      return address
    },
    dictionaryMemory(table: number) {
      const bytes = own.dictionaryMemory(table)
      taken(table, bytes)
      return bytes
    },
    release: freeing(own.release),
    freeDictionary: freeing(own.freeDictionary),
  })
  try {
    const result = await work()
    if (excess) throw excess
    return result
  } finally {
    Object.assign(globalThis, arrays)
    Object.assign(kernels, own)
  }
}
