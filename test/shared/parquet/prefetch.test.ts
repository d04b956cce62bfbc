import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { prefetch } from '../../../shared/parquet/read/prefetch.ts'
import { RewriteContext } from './support/harness.ts'

/** The most files that were asked for and not yet used, and the number of memory blocks that all of them took. */
async function fetchAll(files, bytes, isSlow) {
  const bench = new RewriteContext()
  const inputs = await Promise.all(Array.from({ length: files }, (_, i) => bench.put(Buffer.alloc(bytes, i), 1)))
  const read = bench.store.read.bind(bench.store)
  const blocks = new Set()
  let [asked, used, mostAhead] = [0, 0, 0]
  bench.store.read = async (...args) => {
    const place = asked++
    mostAhead = Math.max(mostAhead, asked - used)
    // A slow store sends a file only once it is being waited for.
    while (isSlow && used < place) await setTimeout()
    if (isSlow) await setTimeout()
    return read(...args)
  }
  for await (const [input, { held }] of prefetch(bench.store, inputs)) {
    await setTimeout()
    expect([input, Buffer.compare(held, Buffer.alloc(bytes, used))]).toEqual([inputs[used++], 0])
    blocks.add(held.buffer)
  }
  expect(used).toBe(files)
  return { mostAhead, blocks: blocks.size }
}

test('a store that keeps up is asked for a few files ahead, into the same memory', async () => {
  expect(await fetchAll(60, 1000, false)).toEqual({ mostAhead: 4, blocks: 4 })
})

test('a slow store is asked for more at once, up to a limit on files', async () => {
  expect((await fetchAll(200, 1000, true)).mostAhead).toBe(128)
})

test('and up to a limit on bytes', async () => {
  expect((await fetchAll(14, 8 * 2 ** 20, true)).mostAhead).toBe(8)
})
