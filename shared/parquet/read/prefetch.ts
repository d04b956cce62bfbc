import { setImmediate } from 'node:timers/promises'
import { bufferSize } from '../../base/buffers.ts'
import type { MergeInput } from '../merge-types.ts'
import type { FileBytes } from './input-file.ts'
import { InputMemory } from './input-memory.ts'

/** A tiny file is merged in under half a millisecond, and S3 takes some 30 ms to send it. */
const MAX_FILES = 128
const FIRST_FILES = 4
/** Requests go out only when the event loop turns, which files that have already arrived do not make it do. */
const FILES_PER_TURN = 16
const MAX_BYTES = 64 * 1024 * 1024
/** A file of this size takes long enough to merge that the requests for the next should leave first. */
const TURN_BYTES = 256 * 1024

/**
 * Yields the inputs in order, while opening those that come next: more of them each time that one is late. A file's
 * bytes are valid until the next file is asked for.
 */
export async function* prefetch(inputs: readonly MergeInput[]): AsyncGenerator<[MergeInput, FileBytes]> {
  const fetches: Promise<FileBytes>[] = []
  const memory = new InputMemory()
  const arrived = new Set<MergeInput>()
  let window = FIRST_FILES
  let next = 0
  let bytes = 0
  const fetchAhead = (): void => {
    while (next < inputs.length && fetches.length < window) {
      // The next file always downloads during a merge, unless either alone passes the limit.
      const { heldBytes } = inputs[next]
      const needed = fetches.length === 1 ? Math.max(bytes, heldBytes) : bytes + heldBytes
      if (fetches.length > 0 && needed > bufferSize(MAX_BYTES)) return
      const input = inputs[next++]
      const fetch = input.open(memory.allocate)
      // A failure is reported when its file's turn comes.
      fetch.then(
        () => arrived.add(input),
        () => {},
      )
      fetches.push(fetch)
      bytes += input.heldBytes
    }
  }
  try {
    for (const [place, input] of inputs.entries()) {
      if (fetches.length > 0 && !arrived.has(input)) window = Math.min(window * 8, MAX_FILES)
      fetchAhead()
      if (input.size >= TURN_BYTES || (window === MAX_FILES && place % FILES_PER_TURN === 0)) await setImmediate()
      const file = await fetches[0]
      yield [input, file]
      memory.recycle(file.held)
      fetches.shift()
      arrived.delete(input)
      bytes -= input.heldBytes
    }
  } finally {
    await Promise.allSettled(fetches)
  }
}
