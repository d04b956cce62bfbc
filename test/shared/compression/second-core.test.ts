import { setTimeout } from 'node:timers/promises'
import { expect, test, vi } from 'vitest'
import { compressorFor } from '../../../shared/compression/codecs.ts'
import { SecondCore, secondCore } from '../../../shared/compression/second-core.ts'
import { STARTED } from '../../../shared/compression/second-core-thread.ts'
import { EVENTS, Harness } from '../parquet/support/harness.ts'
import { int, seeded } from '../parquet/support/model.ts'

const rng = seeded(1)
const words = Array.from({ length: 300 }, () => rng.bytes(1 + rng.below(40)))
const PAGES = Array.from({ length: 12 }, () => Buffer.concat(Array.from({ length: 5000 }, () => rng.pick(words))))

async function started(core) {
  core.start()
  while (Atomics.load(core.words, STARTED) === 0) await setTimeout(10)
  return core
}

/** Each page's bytes are overwritten as soon as it has been handed in. */
async function compressAll(core, codec, call?) {
  const compressor = await compressorFor(codec)
  const compressHere = vi.fn((bytes) => compressor.compressBriefly(bytes))
  const results = []
  for (const [i, page] of PAGES.entries()) {
    const bytes = new Uint8Array(page)
    const onCompressed = (compressed) => results.push([i, Buffer.compare(compressed, compressor.compress(page))])
    core.compress(bytes, { call: call ?? compressor.zlibCall(), compressHere, onCompressed: copying(onCompressed) })
    bytes.fill(0)
  }
  core.drain()
  expect(results.sort(([a], [b]) => a - b)).toEqual(PAGES.map((_, i) => [i, 0]))
  return compressHere.mock.calls.length
}

const copying = (take) => (view) => take(view.slice())

// Before Node 22.15 zstd is WebAssembly, and stays on this thread.
const CODECS = ['GZIP', 'BROTLI', ...((await compressorFor('ZSTD')).zlibCall ? ['ZSTD'] : [])]

test.each(CODECS)('the other thread gives the same %s bytes as this one', async (codec) => {
  const core = await started(new SecondCore())
  expect(await compressAll(core, codec)).toBeLessThanOrEqual(PAGES.length - 4)
})

test('no thread is started for a little work', async () => {
  const core = new SecondCore(60_000)
  expect(await compressAll(core, 'GZIP')).toBe(PAGES.length)
  expect(core.thread).toBeUndefined()
})

test('a job that fails on the other thread is done here', async () => {
  const core = await started(new SecondCore())
  expect(await compressAll(core, 'GZIP', { codec: 'gzip', options: { level: 99 } })).toBe(PAGES.length)
})

test('the jobs of a thread that has died are done here, and it gets no more', async () => {
  const core = await started(new SecondCore(Infinity, 50))
  await core.thread.worker.terminate()
  expect(await compressAll(core, 'GZIP')).toBe(PAGES.length)
  expect(Atomics.load(core.words, STARTED)).toBe(0)
})

test('a merge writes the same files with the other thread as without', async () => {
  const bench = new Harness()
  const rows = (file) => Array.from({ length: 900 }, (_, i) => ({ 1: int(file * 900 + i, 8), 2: rng.pick(words) }))
  const inputs = await Promise.all(Array.from({ length: 40 }, (_, file) => bench.write(EVENTS, rows(file))))
  const merge = async () => {
    const settings = { codec: 'GZIP', dictionaryBytes: 0, pageBytes: 50_000, rowGroupBytes: 60_000, fileBytes: 150_000 }
    const { outputs } = await bench.merge(EVENTS, inputs, settings)
    return Promise.all(
      outputs.map(async ({ location }) => Buffer.from(await bench.store.read(location)).toString('hex')),
    )
  }
  const alone = await merge()
  expect([alone.length > 1, secondCore.jobs]).toEqual([true, 0])
  await started(secondCore)
  expect(await merge()).toEqual(alone)
  expect(secondCore.jobs).toBeGreaterThan(5)
})
