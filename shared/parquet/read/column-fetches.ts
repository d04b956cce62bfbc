import { setImmediate } from 'node:timers/promises'
import { bufferSize } from '../../base/buffers.ts'
import type { OpenChunk } from './row-group-reader.ts'

/** Requests share the network, so asking for every column at once would have them all arrive last. */
const AHEAD_BYTES = 32 * 1024 * 1024

/**
 * Fetches the rows before `end`, a few chunks ahead of the one in use. Call the result for each chunk in order: it
 * waits for that chunk, and returns nothing if there is nothing to fetch.
 */
export function fetchInTurn(
  chunks: readonly OpenChunk[],
  end: number,
): (chunk: OpenChunk) => Promise<void> | undefined {
  const missing = chunks.filter(({ reader }) => !reader.has(end))
  const fetches = new Map<OpenChunk, Promise<void>>()
  let aheadBytes = 0
  return (wanted) => {
    if (!missing.includes(wanted)) return undefined
    aheadBytes -= wanted.chunk.length
    while (fetches.size < missing.length && aheadBytes < bufferSize(AHEAD_BYTES)) {
      const next = missing[fetches.size]
      const fetch = next.reader.fetch(end)
      // A failure is reported when its chunk's turn comes.
      fetch.catch(() => {})
      fetches.set(next, fetch)
      aheadBytes += next.chunk.length
    }
    // The new requests must leave before the merge takes the thread.
    return setImmediate().then(() => fetches.get(wanted))
  }
}
