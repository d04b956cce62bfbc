import { crc32, deflateRawSync } from 'node:zlib'
import { AvroReader, AvroWriter } from '../../avro/bytes.ts'
import { AvroFraming } from '../../avro/container.ts'
import { parseAvroSchema } from '../../avro/schema.ts'
import { concatBytes, sameBytes } from '../../base/bytes.ts'
import { FirnError, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore, ObjectWriter } from '../../base/object-store.ts'
import { overriding } from '../../base/overriding.ts'
import { oneOf } from '../../base/quantities.ts'
import { compressorFor } from '../../compression/codecs.ts'
import { type Properties, property } from '../../iceberg/properties.ts'
import { decodeBatches, type FlatBatch } from '../../parquet/batch-files.ts'
import type { MergeRequest } from '../../parquet/merge-types.ts'
import { bytesOf } from '../../parquet/values.ts'
import { compressionLevel } from '../parquet-layout.ts'
import { Assembler } from './assembler.ts'
import { TRANSIT_SETTINGS } from './avro-inputs.ts'
import { avroSchemaOf, type Shape, shapesOf } from './shape.ts'
import { Shredder } from './shredder.ts'

const TRANSIT_BYTES = 32 * 1024 * 1024
const TRANSIT_LOCATION = 'transit:/rows.parquet'
const BLOCK_BYTES = 64 * 1024
const SAMPLE_SPACING = 16
const CODEC_NAMES = { uncompressed: 'null', gzip: 'deflate', snappy: 'snappy', zstd: 'zstandard' }

export interface AvroOutput {
  location: string
  size: number
  rowCount: number
}

interface Request extends Pick<MergeRequest, 'schema' | 'fileBytes' | 'nextLocation' | 'verify'> {
  properties: Properties
  header: Record<string, string>
}

export function avroCompression(properties: Properties): {
  codec: keyof typeof CODEC_NAMES
  level: number | undefined
} {
  const codec =
    property(properties, 'write.avro.compression-codec', oneOf('gzip', 'zstd', 'snappy', 'uncompressed')) ?? 'gzip'
  return {
    codec,
    level: property(properties, 'write.avro.compression-level', compressionLevel(codec === 'gzip' ? 'GZIP' : 'ZSTD')),
  }
}

async function compress({ codec, level }: ReturnType<typeof avroCompression>, bytes: Uint8Array): Promise<Uint8Array> {
  if (codec === 'uncompressed') return bytes
  if (codec === 'gzip') return deflateRawSync(bytes, { level })
  if (codec === 'zstd') return (await compressorFor('ZSTD')).compress(bytes, level ?? 1)
  const checksum = Buffer.alloc(4)
  checksum.writeUInt32BE(crc32(bytes))
  return concatBytes([(await compressorFor('SNAPPY')).compress(bytes), checksum])
}

/**
 * Makes a merge end in Avro files. The engine writes and verifies its Parquet in memory, a small file at a time,
 * and each is turned into Avro records as it is closed.
 */
export class AvroOutputs {
  /** For the engine: the store to use, and what to put in its request. */
  readonly store: ObjectStore
  readonly transit = {
    settings: { ...TRANSIT_SETTINGS, rowGroupBytes: TRANSIT_BYTES },
    fileBytes: TRANSIT_BYTES,
    nextLocation: (): string => TRANSIT_LOCATION,
  }
  readonly #request: Request
  readonly #schemaJson: string
  readonly #shapes: Shape[]
  readonly #finished: AvroOutput[] = []
  #current: (AvroOutput & { writer: ObjectWriter; framing: AvroFraming }) | undefined
  #parquet: Uint8Array = new Uint8Array()
  #runs = 0

  constructor(store: ObjectStore, request: Request) {
    this.#request = request
    this.#schemaJson = JSON.stringify(avroSchemaOf('table', request.schema))
    this.#shapes = shapesOf(parseAvroSchema(this.#schemaJson))
    this.store = overriding(store, {
      read: async (location) => (location === TRANSIT_LOCATION ? this.#parquet : store.read(location)),
      readRange: async (location, offset, length) =>
        location === TRANSIT_LOCATION
          ? this.#parquet.subarray(offset, offset + length)
          : store.readRange(location, offset, length),
      openWriter: (location) => (location === TRANSIT_LOCATION ? this.#transitWriter() : store.openWriter(location)),
      delete: (locations) => store.delete(locations.filter((location) => location !== TRANSIT_LOCATION)),
    })
  }

  async finish(): Promise<AvroOutput[]> {
    await this.#endFile()
    return this.#finished
  }

  /** Gives up the file that is open. */
  async abort(): Promise<void> {
    await this.#current?.writer.abort()
  }

  #transitWriter(): ObjectWriter {
    const chunks: Uint8Array[] = []
    return {
      write: async (more) => {
        for (const chunk of more) chunks.push(new Uint8Array(chunk))
      },
      abort: async () => {},
      close: async () => {
        this.#parquet = concatBytes(chunks)
        const assembler = new Assembler(this.#shapes)
        for await (const run of decodeBatches(
          this.store,
          TRANSIT_LOCATION,
          this.#parquet.length,
          this.#request.schema,
        )) {
          await this.#addRun(assembler, run)
        }
      },
    }
  }

  async #addRun(assembler: Assembler, run: FlatBatch[]): Promise<void> {
    const { bytes, ends } = assemble(assembler, run)
    if (this.#request.verify === 'full' || this.#runs++ % SAMPLE_SPACING === 0) this.#check(bytes, run)
    for (let row = 0; row < ends.length; ) {
      const first = row
      const start = row === 0 ? 0 : ends[row - 1]
      do row++
      while (row < ends.length && ends[row - 1] - start < BLOCK_BYTES)
      await this.#addBlock(row - first, bytes.subarray(start, ends[row - 1]))
    }
  }

  #check(bytes: Uint8Array, run: FlatBatch[]): void {
    const shredder = new Shredder(this.#shapes)
    const reader = new AvroReader(bytes)
    while (reader.remaining > 0) shredder.add(reader)
    const parts = (batch: FlatBatch): Uint8Array[] => [batch.repetition, batch.definition, bytesOf(batch.values)]
    const expected = run.flatMap(parts)
    if (
      !shredder
        .take()
        .flatMap(parts)
        .every((part, i) => sameBytes(part, expected[i]))
    ) {
      throw new FirnError('the Avro records did not read back as they were written, and were discarded')
    }
  }

  async #addBlock(rows: number, records: Uint8Array): Promise<void> {
    const { properties, header, fileBytes, nextLocation } = this.#request
    const compression = avroCompression(properties)
    if (this.#current && this.#current.size >= fileBytes) await this.#endFile()
    const out = new AvroWriter()
    if (!this.#current) {
      const location = nextLocation()
      this.#current = {
        location,
        size: 0,
        rowCount: 0,
        writer: this.store.openWriter(location),
        framing: new AvroFraming(location),
      }
      this.#current.framing.header(out, {
        ...header,
        'avro.schema': this.#schemaJson,
        'avro.codec': CODEC_NAMES[compression.codec],
      })
    }
    this.#current.framing.block(out, rows, await compress(compression, records))
    this.#current.size += out.length
    this.#current.rowCount += rows
    await this.#current.writer.write([out.finish()])
  }

  async #endFile(): Promise<void> {
    if (!this.#current) return
    const { writer, location, size, rowCount } = this.#current
    await writer.close()
    this.#current = undefined
    const stored = await this.store.stat(location)
    if (stored?.size !== size)
      throw new FirnError(`${location}: ${size} bytes were written, but ${stored?.size ?? 0} are stored`)
    this.#finished.push({ location, size, rowCount })
  }
}

function assemble(assembler: Assembler, run: FlatBatch[]): ReturnType<Assembler['encode']> {
  try {
    return assembler.encode(run)
  } catch (cause) {
    if (cause instanceof RangeError)
      throw new UnsupportedError(`a file cannot be written as Avro: ${cause.message}`, { cause })
    throw cause
  }
}
