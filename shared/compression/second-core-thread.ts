// The other thread's program, and the memory that it shares. It is text, so that no bundler has to find a file.

export const SLOTS = 4
/** A job's bytes lie in the first half, and its result in the second. */
export const SLOT_BYTES = 5 * 1024 * 1024

// Each slot has a word, with the length of its result or one of these.
export const WORKING = 0
export const FAILED = -1
/** The index of the word that is 1 while the thread takes jobs. */
export const STARTED = SLOTS

// zstd is asked for only where native-zstd.ts has found that a stream's handle can be driven in this way.
export const THREAD = `
const { parentPort, workerData: { memory, words } } = require('node:worker_threads')
const zlib = require('node:zlib')
const streams = new Map()

function compress({ codec, options }, input, output) {
  if (codec !== 'zstd') {
    const result = zlib[codec + 'Sync'](input, options)
    output.set(result)
    return result.length
  }
  const key = JSON.stringify(options)
  const stream = streams.get(key) ?? zlib.createZstdCompress(options)
  streams.delete(key)
  let hasFailed = false
  stream._handle.onerror = () => { hasFailed = true }
  stream._handle.writeSync(zlib.constants.ZSTD_e_end, input, 0, input.length, output, 0, output.length)
  const [outputLeft, inputLeft] = stream._writeState
  if (hasFailed || outputLeft === 0 || inputLeft > 0) return ${FAILED}
  streams.set(key, stream)
  return output.length - outputLeft
}

parentPort.on('message', ({ slot, length, call }) => {
  const input = new Uint8Array(memory, slot * ${SLOT_BYTES}, length)
  const output = new Uint8Array(memory, (slot + 0.5) * ${SLOT_BYTES}, ${SLOT_BYTES / 2})
  let outcome = ${FAILED}
  try {
    outcome = compress(call, input, output)
  } catch {}
  Atomics.store(words, slot, outcome)
  Atomics.notify(words, slot)
})
Atomics.store(words, ${STARTED}, 1)`
