import type { ObjectStore } from '../../base/object-store.ts'
import type { MergeInput } from '../merge-types.ts'
import { FileBytes, SMALL_FILE_BYTES } from './input-file.ts'

/** A tiny file is merged in under half a millisecond, and S3 takes some 30 ms to send it. */
const MAX_FILES = 128
const MAX_BYTES = 64 * 1024 * 1024

/** Gives the inputs in order, while fetching those that come next. */
export async function* prefetch(
  store: ObjectStore,
  inputs: readonly MergeInput[],
): AsyncGenerator<[MergeInput, FileBytes]> {
  const heldBytes = ({ size }: MergeInput) => (size > SMALL_FILE_BYTES ? 0 : size)
  const fetches: Promise<FileBytes>[] = []
  let next = 0
  let bytes = 0
  try {
    for (const input of inputs) {
      while (next < inputs.length && fetches.length < MAX_FILES && bytes + heldBytes(inputs[next]) <= MAX_BYTES) {
        const fetch = FileBytes.open(store, inputs[next].location, inputs[next].size)
        // A failure is reported when its file's turn comes.
        fetch.catch(() => {})
        fetches.push(fetch)
        bytes += heldBytes(inputs[next++])
      }
      yield [input, await fetches[0]]
      fetches.shift()
      bytes -= heldBytes(input)
    }
  } finally {
    await Promise.allSettled(fetches)
  }
}
