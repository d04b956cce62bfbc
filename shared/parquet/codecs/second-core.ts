// Compresses pages on another thread, where there is a second core. The engine's steps are long and synchronous, so
// results come back through shared memory and not through the event loop.
import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import { ByteWriter } from '../bytes.ts'
import { SLOT_BYTES, SLOTS, STARTED, THREAD, WORKING } from './second-core-thread.ts'

/** A codec of `node:zlib`, and its options. */
export interface ZlibCall {
  codec: 'gzip' | 'brotliCompress' | 'zstd'
  options: object
}

export interface CompressionJob {
  call: ZlibCall
  /** Does the same on this thread. */
  compressHere(bytes: Uint8Array): Uint8Array
  /** Gets a view, which is good until it returns. */
  onCompressed(compressed: Uint8Array): void
}

/** Less is not worth the handing over, and more might not fit once it is compressed. */
const JOB_BYTES = { least: 32 * 1024, most: SLOT_BYTES * 0.45 }
/** Starting the thread costs about as much as compressing a quarter of this. */
const STARTING_BYTES = 32 * 1024 * 1024
/** After this the thread counts as dead. A job takes milliseconds, or seconds at the highest levels. */
const PATIENCE_MS = 10_000

export class SecondCore {
  private readonly words = new Int32Array(new SharedArrayBuffer((SLOTS + 1) * 4))
  private readonly queue: (CompressionJob & { slot: number; length: number })[] = []
  private readonly copy = new ByteWriter()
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
    new Uint8Array(this.thread.memory).set(bytes, slot * SLOT_BYTES)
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
    // Shared memory is copied quickly only to an aligned place, and not every library takes it.
    const { copy } = this
    const [from, length] = outcome > 0 ? [SLOT_BYTES / 2, outcome] : [0, job.length]
    copy.length = 0
    copy.append(new Uint8Array(this.thread.memory, job.slot * SLOT_BYTES + from, length))
    job.onCompressed(outcome > 0 ? copy.written() : job.compressHere(copy.written()))
  }
}

export const secondCore = new SecondCore()
