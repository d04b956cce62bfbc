import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { fileInput } from '../../../shared/data/formats.ts'
import { FileBytes } from '../../../shared/parquet/read/input-file.ts'
import { prefetch } from '../../../shared/parquet/read/prefetch.ts'
import { filesAtOnce } from '../../../shared/parquet/sort/in-order.ts'
import { Harness } from './support/harness.ts'

/** The most files that were asked for and not yet used, and the number of memory blocks that all of them took. */
async function fetchAll(files, bytes, isSlow) {
  const bench = new Harness()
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
  for await (const [input, { held }] of prefetch(inputs)) {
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

test('Avro files count for all that they hold, and one that passes the limit is opened alone', async () => {
  const avro = (megabytes) => fileInput(undefined, { path: '/a', size: megabytes * 2 ** 20, rows: 1, isAvro: true })
  const heldAtOnce = async (sizes) => {
    let opened = 0
    const open = async () => FileBytes.of(new Uint8Array(++opened))
    const counts = []
    for await (const _ of prefetch(sizes.map((size) => ({ ...avro(size), open })))) counts.push(opened - counts.length)
    return counts
  }
  expect(await heldAtOnce([300, 300, 10, 10, 10, 10, 300])).toEqual([1, 1, 3, 3, 2, 1, 1])
  expect([1, 50, 300].map((size) => filesAtOnce([avro(1), avro(size)]))).toEqual([8, 2, 2])
})
