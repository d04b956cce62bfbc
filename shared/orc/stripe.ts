// Fetches the streams of a stripe's chosen columns.
import { FormatError, NO_BYTES } from '../base/bytes.ts'
import { integerEncoding } from './integers.ts'
import type { Budget } from './limits.ts'
import { Runs } from './runs.ts'
import { Stream, wholeStream } from './stream.ts'
import { readFooter, type Stripe, type Tail } from './tail.ts'
import type { OrcBytes } from './types.ts'

/** The kinds of stream that hold values, by the format's own numbers. The others are indexes. */
export const STREAM = { present: 0, data: 1, length: 2, dictionary: 3, secondary: 5 } as const
type StreamKind = (typeof STREAM)[keyof typeof STREAM]
const VALUE_KINDS = new Set<number>(Object.values(STREAM))
/** Fetching this much that is not needed takes about as long as another request. */
const GAP_BYTES = 1024 * 1024
/** The bits of an encoding's number. */
const DICTIONARY = 1
const VERSION_2 = 2

/** One column's part of a stripe. A stream that is left out is empty. */
export interface ColumnStreams {
  /** Undefined where it has no dictionary. */
  dictionarySize: number | undefined
  /** The name of the writer's time zone. */
  zone: string | undefined
  budget: Budget
  has(kind: StreamKind): boolean
  open(kind: StreamKind): Stream
  integers(kind: StreamKind, isSigned: boolean): Runs<Int32Array>
  whole(kind: StreamKind): Uint8Array
  /** Throws if a stream that was never opened holds anything. */
  finish(): void
}

interface Place {
  column: number
  kind: number
  offset: number
  length: number
}

/** Fetches places that are in the file's order, those near each other with one request. */
async function fetchPlaces(file: OrcBytes, places: Place[], budget: Budget): Promise<Uint8Array[]> {
  const spans: { offset: number; end: number; places: Place[] }[] = []
  for (const place of places) {
    if (place.offset - (spans.at(-1)?.end ?? -Infinity) > GAP_BYTES) spans.push({ ...place, end: 0, places: [] })
    const span = spans[spans.length - 1]
    span.end = place.offset + place.length
    span.places.push(place)
  }
  for (const { offset, end } of spans) budget.spend(end - offset)
  const fetched = spans.map(async (span) => {
    const bytes = await file.read(span.offset, span.end - span.offset)
    return span.places.map(({ offset, length }) => bytes.subarray(offset - span.offset, offset - span.offset + length))
  })
  return (await Promise.all(fetched)).flat()
}

/** Returns a small stripe from memory, so that its footer and its streams take one request. */
async function holdingSmall(file: OrcBytes, { offset, length }: Stripe): Promise<OrcBytes> {
  if (length > GAP_BYTES) return file
  const bytes = await file.read(offset, length)
  return { size: file.size, read: async (from, count) => bytes.subarray(from - offset, from - offset + count) }
}

export async function fetchStripe(
  source: OrcBytes,
  { nextChunk, types }: Tail,
  stripe: Stripe,
  ids: ReadonlySet<number>,
  budget: Budget,
): Promise<(id: number) => ColumnStreams> {
  const file = await holdingSmall(source, stripe)
  const footer = await readFooter(file, stripe.offset + stripe.length, stripe.footerLength, nextChunk)
  let end = stripe.offset
  const listed = footer.each(1, (stream): Place => {
    const [kind, column, length] = [1, 2, 3].map((field) => stream.unsigned(field) ?? 0)
    end += length
    return { kind, column, offset: end - length, length }
  })
  const encodings = footer.each(2, (encoding) => ({ kind: encoding.unsigned(1) ?? 0, size: encoding.unsigned(2) ?? 0 }))
  if (end !== stripe.offset + stripe.length - stripe.footerLength)
    throw new FormatError("a stripe's streams do not add up to its length")
  if (encodings.length !== types.length || listed.some(({ column }) => column >= types.length))
    throw new FormatError("a stripe's columns do not match the schema")
  const places = listed.filter(({ column, kind, length }) => ids.has(column) && VALUE_KINDS.has(kind) && length > 0)
  const fetched = await fetchPlaces(file, places, budget)
  const stored = types.map(() => new Map<number, Uint8Array>())
  for (const [i, { column, kind }] of places.entries()) {
    if (stored[column].has(kind)) throw new FormatError('a stripe lists a stream twice')
    stored[column].set(kind, fetched[i])
  }
  const zone = footer.text(3)

  return (id) => {
    const { kind: encoding, size } = encodings[id]
    if (encoding > (DICTIONARY | VERSION_2)) throw new FormatError(`its encoding, number ${encoding}, is unknown`)
    const unopened = stored[id]
    const claim = (kind: StreamKind): Uint8Array => {
      const bytes = unopened.get(kind) ?? NO_BYTES
      unopened.delete(kind)
      return bytes
    }
    const open = (kind: StreamKind): Stream => new Stream(claim(kind), nextChunk, budget)
    return {
      dictionarySize: encoding & DICTIONARY ? size : undefined,
      zone,
      budget,
      has: (kind) => unopened.has(kind),
      open,
      integers: (kind, isSigned) => new Runs(open(kind), integerEncoding(encoding & VERSION_2 ? 2 : 1, isSigned)),
      whole: (kind) => wholeStream(claim(kind), nextChunk, (length) => budget.spend(length)),
      finish() {
        for (const bytes of unopened.values()) new Stream(bytes, nextChunk, budget).finish()
      },
    }
  }
}
