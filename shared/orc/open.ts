// The way into the ORC reader.
import { FormatError } from '../base/bytes.ts'
import { asDamage } from '../base/errors.ts'
import { inColumn, stripeBatches } from './columns.ts'
import { BATCH, Budget } from './limits.ts'
import { idsToRead } from './schema.ts'
import { fetchStripe } from './stripe.ts'
import { readTail, type Tail } from './tail.ts'
import { Tally } from './tally.ts'
import type { OrcBatch, OrcBytes, OrcFile, ReadOptions } from './types.ts'
import { readerFor } from './values.ts'

/** A column has up to four streams, but most have two that are long. */
const STREAMS_PER_COLUMN = 3
const USUAL_RATIO = 10

/** A failure of the store is not the file's fault. */
const explained = (location: string, error: unknown): unknown =>
  error instanceof FormatError ? asDamage(location, error) : error

/** Adds up the largest stripe as stored, as much again for its dictionaries, a chunk of each stream, and a batch. */
function estimateMemory({ stripes, types, chunkBytes }: Tail): number {
  const stored = stripes.reduce((most, { length }) => Math.max(most, length), 0)
  const decoded = types.length * STREAMS_PER_COLUMN * chunkBytes + 2 * BATCH.bytes
  return 2 * stored + Math.min(decoded, stored * USUAL_RATIO + BATCH.bytes)
}

async function* readBatches(bytes: OrcBytes, tail: Tail, options: ReadOptions): AsyncGenerator<OrcBatch> {
  const { schema, types, statistics, writer, calendar } = tail
  const ids = idsToRead(schema, options.columns)
  // A type that cannot be read is refused before anything is fetched.
  for (const id of ids) readerFor(types[id])
  const tallies = new Map([...ids].map((id) => [id, new Tally(types[id], statistics[id])]))
  const rules = { writer, calendar, readAs: options.readAs }
  for (const stripe of tail.stripes) {
    const streamsOf = await fetchStripe(bytes, tail, stripe, ids, new Budget(options.memoryBytes))
    yield* stripeBatches(schema, stripe.rows, { streamsOf, tallies, rules }, options)
  }
  for (const [id, tally] of tallies) inColumn(types[id], () => tally.check())
}

/** Reads a file's footer. Throws `DamagedFileError`, or `UnsupportedError` with a reason that does not name the file. */
export async function openOrc(location: string, bytes: OrcBytes): Promise<OrcFile> {
  const tail = await readTail(bytes).catch((error) => Promise.reject(explained(location, error)))
  const { chunkBytes, nextChunk, ...described } = tail
  return {
    ...described,
    location,
    memoryBytes: estimateMemory(tail),
    async *batches(options) {
      try {
        yield* readBatches(bytes, tail, options)
      } catch (error) {
        throw explained(location, error)
      }
    },
  }
}
