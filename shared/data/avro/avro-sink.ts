import { AvroReader, AvroWriter } from '../../avro/bytes.ts'
import { type AvroCodec, blockCompressor } from '../../avro/compression.ts'
import { AvroFraming } from '../../avro/container.ts'
import { parseAvroSchema } from '../../avro/schema.ts'
import { bufferSize } from '../../base/buffers.ts'
import { concatBytes, sameBytes } from '../../base/bytes.ts'
import { FirnError, UnsupportedError } from '../../base/errors.ts'
import type { ObjectWriter } from '../../base/object-store.ts'
import { oneOf } from '../../base/quantities.ts'
import { type Properties, property } from '../../iceberg/properties.ts'
import { decodeBatches, type FlatBatch } from '../../parquet/batch-files.ts'
import type { MergeResult, OutputFile, Sink } from '../../parquet/merge-types.ts'
import { FileBytes } from '../../parquet/read/input-file.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import { bytesOf } from '../../parquet/values.ts'
import type { DataSink, Destination, WrittenFile } from '../data-sink.ts'
import { compressionLevel } from '../parquet-codec.ts'
import { TRANSIT_SETTINGS } from '../transit.ts'
import { Assembler } from './assembler.ts'
import { avroSchemaOf, type Shape, shapesOf } from './shape.ts'
import { Shredder } from './shredder.ts'

const TRANSIT_BYTES = 32 * 1024 * 1024
/** What a row group decodes to, and so the most that one run of records takes. */
const GROUP_BYTES = 16 * 1024 * 1024
const BLOCK_BYTES = 64 * 1024
const SAMPLE_SPACING = 16
const CODEC_NAMES = { uncompressed: 'null', gzip: 'deflate', snappy: 'snappy', zstd: 'zstandard' } as const
/** Java's level for Avro, where Parquet's is 3. */
const ZSTD_LEVEL = 1

function avroCompression(properties: Properties): { codec: AvroCodec; level: number | undefined } {
  const name =
    property(properties, 'write.avro.compression-codec', oneOf('gzip', 'zstd', 'snappy', 'uncompressed')) ?? 'gzip'
  const level = compressionLevel(
    properties,
    'write.avro.compression-level',
    name.toUpperCase() as Uppercase<typeof name>,
  )
  return { codec: CODEC_NAMES[name], level: level ?? (name === 'zstd' ? ZSTD_LEVEL : undefined) }
}

export function checkAvroOutput(properties: Properties, schema: SchemaNode[]): void {
  avroSchemaOf('table', schema)
  avroCompression(properties)
}

/** Writes Avro data files, by converting the small Parquet files that the engine writes and verifies in memory. */
export class AvroSink implements DataSink {
  readonly settings = { ...TRANSIT_SETTINGS, rowGroupBytes: GROUP_BYTES, limitsDecodedBytes: true }
  readonly fileBytes = bufferSize(TRANSIT_BYTES)
  readonly verify: Sink['verify']
  readonly #destination: Destination
  readonly #compression: ReturnType<typeof avroCompression>
  readonly #schemaJson: string
  readonly #shapes: Shape[]
  /** The stored files. Like Java's, they get no column metrics. */
  readonly #finished: WrittenFile[] = []
  #current: { path: string; size: number; recordCount: number; writer: ObjectWriter; framing: AvroFraming } | undefined
  #runs = 0

  constructor(destination: Destination) {
    this.verify = destination.verify
    this.#destination = destination
    this.#compression = avroCompression(destination.metadata.properties)
    this.#schemaJson = JSON.stringify(avroSchemaOf('table', destination.schema))
    this.#shapes = shapesOf(parseAvroSchema(this.#schemaJson))
  }

  begin(): OutputFile {
    const chunks: Uint8Array[] = []
    const write = async (more: readonly Uint8Array[]): Promise<void> => {
      for (const chunk of more) chunks.push(new Uint8Array(chunk))
    }
    return {
      name: 'the Parquet form of an Avro output',
      writer: { write, close: async () => {}, abort: async () => {} },
      readBack: async () => FileBytes.of(concatBytes(chunks.splice(0))),
      onVerified: async (file) => {
        const assembler = new Assembler(this.#shapes)
        for await (const run of decodeBatches(file, this.#destination.schema)) await this.#addRun(assembler, run)
      },
    }
  }

  async finish({ pages: { spliced, remapped, recoded } }: MergeResult): ReturnType<DataSink['finish']> {
    await this.#endFile()
    return { files: this.#finished, pages: { spliced: 0, remapped: 0, recoded: spliced + remapped + recoded } }
  }

  async abort(): Promise<void> {
    await this.#current?.writer.abort()
  }

  async #addRun(assembler: Assembler, run: FlatBatch[]): Promise<void> {
    const { bytes, ends } = assemble(assembler, run)
    if (this.verify === 'full' || this.#runs++ % SAMPLE_SPACING === 0) this.#check(bytes, run)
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
    const found = shredder.take().flatMap(parts)
    if (!found.every((part, i) => sameBytes(part, expected[i])))
      throw new FirnError('the Avro records did not read back as they were written, and were discarded')
  }

  async #addBlock(rows: number, records: Uint8Array): Promise<void> {
    const { store, header, fileBytes, nextLocation } = this.#destination
    const { codec, level } = this.#compression
    if (this.#current && this.#current.size >= fileBytes) await this.#endFile()
    const out = new AvroWriter()
    if (!this.#current) {
      const path = nextLocation()
      this.#current = { path, size: 0, recordCount: 0, writer: store.openWriter(path), framing: new AvroFraming(path) }
      this.#current.framing.header(out, { ...header, 'avro.schema': this.#schemaJson, 'avro.codec': codec })
    }
    this.#current.framing.block(out, rows, (await blockCompressor(codec)).compress(records, level))
    this.#current.size += out.length
    this.#current.recordCount += rows
    await this.#current.writer.write([out.finish()])
  }

  async #endFile(): Promise<void> {
    if (!this.#current) return
    const { writer, path, size, recordCount } = this.#current
    await writer.close()
    this.#current = undefined
    const stored = await this.#destination.store.stat(path)
    if (stored?.size !== size)
      throw new FirnError(`${path}: ${size} bytes were written, but ${stored?.size ?? 0} are stored`)
    this.#finished.push({ path, format: 'AVRO', size, recordCount })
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
