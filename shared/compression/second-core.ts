// Compresses pages on another thread, where there is a second core. The engine's steps are long and synchronous, so
// results come back through shared memory and not through the event loop.
import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import { isShortOfMemory } from '../base/buffers.ts'
import { ByteWriter } from '../base/bytes.ts'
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
  /** Receives the result as a view that is valid only during the call. */
  onCompressed(compressed: Uint8Array): void
}

/** The sizes that the thread takes. Less is not worth handing over, and more might not fit once compressed. */
const JOB_BYTES = { least: 32 * 1024, most: SLOT_BYTES * 0.45 }
/** The thread costs CPU time that a short run does not win back, so it waits until compression has taken this long without it. */
const STARTING_MS = 2000
/** After this the thread counts as dead. A job takes milliseconds, or seconds at the highest levels. */
const PATIENCE_MS = 10_000

export class SecondCore {
  private readonly words = new Int32Array(new SharedArrayBuffer((SLOTS + 1) * 4))
  private readonly queue: (CompressionJob & { slot: number; length: number })[] = []
  private readonly copy = new ByteWriter()
  private readonly patienceMs: number
  private thread: { worker: Worker; memory: SharedArrayBuffer } | undefined
  private msBeforeStart: number
  private jobs = 0

  constructor(startingMs = availableParallelism() > 1 ? STARTING_MS : Infinity, patienceMs = PATIENCE_MS) {
    this.msBeforeStart = startingMs
    this.patienceMs = patienceMs
  }

  /** Hands a copy of the job to the thread, or else runs it at once. Earlier jobs may complete during the call. */
  compress(bytes: Uint8Array, job: CompressionJob): void {
    const suitsThread = bytes.length >= JOB_BYTES.least && bytes.length <= JOB_BYTES.most
    if (suitsThread && this.handOver(bytes, job)) return
    const start = performance.now()
    job.onCompressed(job.compressHere(bytes))
    if (suitsThread) this.msBeforeStart -= performance.now() - start
    if (this.msBeforeStart <= 0) this.start()
  }

  /** Blocks until every job has ended. */
  drain(): void {
    while (this.queue.length > 0) this.endOldest()
  }

  private handOver(bytes: Uint8Array, job: CompressionJob): boolean {
    const { queue, words, thread } = this
    while (queue.length > 0 && Atomics.load(words, queue[0].slot) !== WORKING) this.endOldest()
    if (!thread || queue.length === SLOTS || Atomics.load(words, STARTED) === 0) return false
    const slot = this.jobs++ % SLOTS
    new Uint8Array(thread.memory).set(bytes, slot * SLOT_BYTES)
    Atomics.store(words, slot, WORKING)
    queue.push({ ...job, slot, length: bytes.length })
    thread.worker.postMessage({ slot, length: bytes.length, call: job.call })
    return true
  }

  private start(): void {
    this.msBeforeStart = Infinity
    // A small Lambda shows two cores, and gets less than one.
    if (isShortOfMemory()) return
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
