import { AvroReader, AvroWriter } from '../../avro/bytes.ts'
import { bytes, type Codec, count, int, list, optional, record, recordByName } from '../../avro/codecs.ts'
import type { AvroType } from '../../avro/schema.ts'

interface Encoding<T> {
  codec: Codec<T>
  read(reader: AvroReader): T
  skip(reader: AvroReader): void
  /** Skips that many keys and their values. */
  skipPairs(reader: AvroReader, pairs: number): void
}

const COUNTS: Encoding<number> = {
  codec: count,
  read: (reader) => reader.roundedNumber(),
  skip: (reader) => reader.skipNumber(),
  skipPairs: (reader, pairs) => reader.skipNumbers(2 * pairs),
}
const BOUNDS: Encoding<Uint8Array> = {
  codec: bytes,
  read: (reader) => reader.bytes(),
  skip: (reader) => reader.advance(reader.number()),
  skipPairs(reader, pairs) {
    for (let left = pairs; left > 0; left--) {
      reader.skipNumber()
      reader.advance(reader.number())
    }
  },
}

/**
 * One metric of a file, by field id. Metrics are most of a manifest and few are ever read, so they stay in their Avro
 * form and are copied as they are. Skipping over them has validated them, so a later read cannot fail.
 */
export class MetricMap<T> {
  readonly #encoding: Encoding<T>
  readonly #block: Buffer
  readonly #start: number
  readonly #end: number

  private constructor(encoding: Encoding<T>, block: Buffer, start: number, end: number) {
    this.#encoding = encoding
    this.#block = block
    this.#start = start
    this.#end = end
  }

  static #of<T>(encoding: Encoding<T>, entries: [number, T][]): MetricMap<T> {
    const writer = new AvroWriter()
    writer.array(entries, (_, [id, value]) => {
      writer.number(id)
      encoding.codec.write(writer, value)
    })
    return new MetricMap(encoding, writer.finish(), 0, writer.length)
  }

  static ofCounts(entries: [number, number][]): MetricMap<number> {
    return MetricMap.#of(COUNTS, entries)
  }

  static ofBounds(entries: [number, Uint8Array][]): MetricMap<Uint8Array> {
    return MetricMap.#of(BOUNDS, entries)
  }

  static #codec<T>(encoding: Encoding<T>, keyId: number, valueId: number): Codec<MetricMap<T>> {
    const pair = record<{ key: number; value: T }>(`k${keyId}_v${valueId}`, {
      key: [keyId, 'key', int],
      value: [valueId, 'value', encoding.codec],
    })
    const isUsual = (written: AvroType): boolean =>
      written.kind === 'array' &&
      written.items.kind === 'record' &&
      written.items.fields.map(({ name, type }) => `${name} ${type.kind}`).join() ===
        `key int,value ${encoding.codec.schema}`
    return {
      schema: { type: 'array', items: pair.schema, logicalType: 'map' },
      write: (writer, map) => writer.fixed(map.#block.subarray(map.#start, map.#end)),
      reader(written) {
        if (!isUsual(written)) {
          const loose = recordByName<{ key?: number; value?: T }>({
            key: optional(int),
            value: optional(encoding.codec),
          })
          const readPairs = list(0, loose).reader(written)
          return (reader) =>
            MetricMap.#of(
              encoding,
              readPairs(reader).flatMap(({ key, value }) =>
                key === undefined || value === undefined ? [] : [[key, value]],
              ),
            )
        }
        return (reader) => {
          const start = reader.position
          for (let pairs = reader.blockCount(); pairs > 0; pairs = reader.blockCount())
            encoding.skipPairs(reader, pairs)
          return new MetricMap(encoding, reader.buffer, start, reader.position)
        }
      },
    }
  }

  static countsCodec(keyId: number, valueId: number): Codec<MetricMap<number>> {
    return MetricMap.#codec(COUNTS, keyId, valueId)
  }

  static boundsCodec(keyId: number, valueId: number): Codec<MetricMap<Uint8Array>> {
    return MetricMap.#codec(BOUNDS, keyId, valueId)
  }

  get(fieldId: number): T | undefined {
    const reader = new AvroReader(this.#block, this.#start)
    for (let left = reader.blockCount(); left > 0; left = left - 1 || reader.blockCount()) {
      if (reader.roundedNumber() === fieldId) return this.#encoding.read(reader)
      this.#encoding.skip(reader)
    }
    return undefined
  }

  /** Tells whether both have the same pairs in the same order. */
  equals(other: MetricMap<T>): boolean {
    const length = this.#end - this.#start
    if (other.#end - other.#start !== length) return false
    for (let i = 0; i < length; i++) if (this.#block[this.#start + i] !== other.#block[other.#start + i]) return false
    return true
  }

  entries(): [number, T][] {
    const entries: [number, T][] = []
    new AvroReader(this.#block, this.#start).eachItem((r) => entries.push([r.roundedNumber(), this.#encoding.read(r)]))
    return entries
  }
}
