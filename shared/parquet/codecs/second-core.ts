// Compresses pages on another thread, where there is a second core. The engine's steps are long and synchronous, so
// results come back through shared memory and not through the event loop.
import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'

/** A synchronous function of `node:zlib`, and its options. */
export interface ZlibCall {
  name: 'gzipSync' | 'brotliCompressSync' | 'zstdCompressSync'
  options: object
}

export interface CompressionJob {
  call: ZlibCall
  /** Does the same on this thread. */
  compressHere(bytes: Uint8Array): Uint8Array
  /** Gets a view, which is good until it returns. */
  onCompressed(compressed: Uint8Array): void
}

const SLOTS = 4
const SLOT_BYTES = 4 * 1024 * 1024
/** Less is not worth the handing over, and more might not fit once it is compressed. */
const JOB_BYTES = { least: 32 * 1024, most: SLOT_BYTES / 4 + SLOT_BYTES / 8 }
/** Starting the thread costs about as much as compressing a quarter of this. */
const STARTING_BYTES = 32 * 1024 * 1024
/** After this the thread counts as dead. A job takes milliseconds, or seconds at the highest levels. */
const PATIENCE_MS = 10_000

// Shared words: for each slot the length of its result, or one of these, and then whether the thread has started.
const WORKING = 0
const FAILED = -1
const STARTED = SLOTS

// As text, because no bundler has to find that. A slot's result lies in its second half.
const THREAD = `
const { parentPort, workerData: { memory, words } } = process.getBuiltinModule('node:worker_threads')
const zlib = process.getBuiltinModule('node:zlib')
parentPort.on('message', ({ slot, length, call: { name, options } }) => {
  const start = slot * ${SLOT_BYTES}
  let outcome = ${FAILED}
  try {
    const result = zlib[name](Buffer.from(memory, start, length), { ...options, chunkSize: length + (length >> 7) + 1024 })
    if (result.copy(Buffer.from(memory, start + ${SLOT_BYTES / 2}, ${SLOT_BYTES / 2})) === result.length) outcome = result.length
  } catch {}
  Atomics.store(words, slot, outcome)
  Atomics.notify(words, slot)
})
Atomics.store(words, ${STARTED}, 1)`

export class SecondCore {
  private readonly words = new Int32Array(new SharedArrayBuffer((SLOTS + 1) * 4))
  private readonly queue: (CompressionJob & { slot: number; length: number })[] = []
  private readonly patienceMs: number
  private thread: { worker: Worker; memory: SharedArrayBuffer } | undefined
  private bytesBeforeStart: number
  private jobs = 0

  constructor(startingBytes = availableParallelism() > 1 ? STARTING_BYTES : Infinity, patienceMs = PATIENCE_MS) {
    this.bytesBeforeStart = startingBytes
    this.patienceMs = patienceMs
  }

  /** Takes a copy of the bytes, unless the thread is absent or has enough to do. Earlier jobs may end during this. */
  offer(bytes: Uint8Array, job: CompressionJob): boolean {
    const { length } = bytes
    if (length < JOB_BYTES.least || length > JOB_BYTES.most) return false
    this.bytesBeforeStart -= length
    if (!this.thread && this.bytesBeforeStart <= 0) this.start()
    while (this.queue.length > 0 && Atomics.load(this.words, this.queue[0].slot) !== WORKING) this.endOldest()
    if (!this.thread || this.queue.length === SLOTS || Atomics.load(this.words, STARTED) === 0) return false
    const slot = this.jobs++ % SLOTS
    // Unlike `set`, this copies to and from shared memory at full speed.
    Buffer.prototype.copy.call(bytes, new Uint8Array(this.thread.memory, slot * SLOT_BYTES, length))
    Atomics.store(this.words, slot, WORKING)
    this.queue.push({ ...job, slot, length })
    this.thread.worker.postMessage({ slot, length, call: job.call })
    return true
  }

  /** Blocks until every job has ended. */
  drain(): void {
    while (this.queue.length > 0) this.endOldest()
  }

  private start(): void {
    this.bytesBeforeStart = Infinity
    const memory = new SharedArrayBuffer(SLOTS * SLOT_BYTES)
    try {
      const worker = new Worker(THREAD, {
        eval: true,
        execArgv: [],
        env: {},
        workerData: { memory, words: this.words },
      })
      worker.on('error', () => Atomics.store(this.words, STARTED, 0)).unref()
      this.thread = { worker, memory }
    } catch {
      // Where threads are forbidden, this one does all the work.
    }
  }

  private endOldest(): void {
    const job = this.queue.shift()
    if (!job || !this.thread) return
    const { words } = this
    const patienceMs = Atomics.load(words, STARTED) * this.patienceMs
    if (Atomics.wait(words, job.slot, WORKING, patienceMs) === 'timed-out') Atomics.store(words, STARTED, 0)
    const outcome = Atomics.load(words, job.slot)
    const slot = Buffer.from(this.thread.memory, job.slot * SLOT_BYTES, SLOT_BYTES)
    const copyOf = (from: number, length: number) => Buffer.concat([slot.subarray(from, from + length)])
    job.onCompressed(outcome > 0 ? copyOf(SLOT_BYTES / 2, outcome) : job.compressHere(copyOf(0, job.length)))
  }
}

export const secondCore = new SecondCore()
