// Reads a stripe's tree of columns in batches of a bounded size.
import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { formatBytes } from '../base/quantities.ts'
import { BATCH, LIMITS } from './limits.ts'
import { BITS, countOnes, Runs } from './runs.ts'
import { type ColumnStreams, STREAM } from './stripe.ts'
import type { Tally } from './tally.ts'
import type { TimeRules } from './times.ts'
import type { OrcBatch, OrcColumn, OrcType, ReadOptions } from './types.ts'
import { readerFor, type ValueReader } from './values.ts'

/** About what an entry takes in a batch, beside a string's bytes. */
const ENTRY_BYTES = 8

/** Names the column in a complaint about its bytes. */
export function inColumn<T>({ id, path }: OrcType, work: () => T): T {
  try {
    return work()
  } catch (cause) {
    if (!(cause instanceof FormatError) || id === 0) throw cause
    throw new FormatError(`column ${path}: ${cause.message}`, { cause })
  }
}

export interface StripeContext {
  streamsOf(id: number): ColumnStreams
  /** Has the columns that are read. */
  tallies: ReadonlyMap<number, Tally>
  rules: TimeRules
}

class ColumnReader {
  readonly #type: OrcType
  readonly #tally: Tally
  readonly #streams: ColumnStreams
  readonly #present: Runs<Uint8Array> | undefined
  readonly #values: ValueReader
  readonly #children: ColumnReader[]

  constructor(type: OrcType, context: StripeContext) {
    const { streamsOf, tallies, rules } = context
    const tally = tallies.get(type.id) as Tally
    const streams = inColumn(type, () => streamsOf(type.id))
    this.#type = type
    this.#tally = tally
    this.#streams = streams
    this.#present = streams.has(STREAM.present) ? new Runs(streams.open(STREAM.present), BITS) : undefined
    this.#values = inColumn(type, () => readerFor(type)({ type, streams, tally, rules }))
    this.#children = type.children.filter(({ id }) => tallies.has(id)).map((child) => new ColumnReader(child, context))
  }

  /** Returns about what the next entries decode to. It looks no further once that passes `limit`. */
  measure(entries: number, limit: number): number {
    let bytes = entries * ENTRY_BYTES
    const { lengthOf } = this.#values
    if (bytes > limit || (!lengthOf && this.#children.length === 0)) return bytes
    const inner = inColumn(this.#type, () => {
      const count = this.#present ? countOnes(this.#present.peek(entries)) : entries
      return lengthOf ? lengthOf(count) : count
    })
    if (this.#type.children.length === 0) return bytes + inner
    for (const child of this.#children) bytes += child.measure(inner, limit - bytes)
    return bytes
  }

  /** Reads entries that have been measured. */
  read(entries: number, columns: OrcColumn[]): void {
    const column = inColumn(this.#type, (): OrcColumn => {
      const bits = this.#present?.next(entries)
      const count = bits ? countOnes(bits) : entries
      return { entries, count, present: count < entries ? bits?.slice() : undefined, ...this.#values.read(count) }
    })
    columns[this.#type.id] = column
    this.#tally.values += column.count
    for (const child of this.#children) child.read(column.form === 'repeated' ? column.total : column.count, columns)
  }

  finish(): void {
    inColumn(this.#type, () => {
      for (const input of [this.#present, ...this.#values.inputs, this.#streams]) input?.finish()
    })
    for (const child of this.#children) child.finish()
  }
}

export function* stripeBatches(
  root: OrcType,
  stripeRows: number,
  context: StripeContext,
  { batchRows = BATCH.rows, batchBytes = BATCH.bytes }: ReadOptions,
): Generator<OrcBatch> {
  const reader = new ColumnReader(root, context)
  const limit = Math.min(batchBytes, LIMITS.rowBytes)
  for (let left = stripeRows, rows = batchRows; left > 0; left -= rows) {
    rows = Math.max(1, Math.min(left, batchRows, rows * 2))
    while (rows > 1 && reader.measure(rows, limit) > limit) rows = Math.ceil(rows / 2)
    if (rows === 1 && reader.measure(1, LIMITS.rowBytes) > LIMITS.rowBytes)
      throw new UnsupportedError(`one of its rows decodes to more than ${formatBytes(LIMITS.rowBytes)}`)
    const columns: OrcColumn[] = []
    reader.read(rows, columns)
    // A stripe of one batch is checked before any of it is used.
    if (rows === left) reader.finish()
    yield { rows, columns }
  }
  if (stripeRows === 0) reader.finish()
}
