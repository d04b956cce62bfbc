import { type AvroBlock, isAvroFile, openAvroFile } from '../../avro/container.ts'
import { parseAvroSchema } from '../../avro/schema.ts'
import { DamagedFileError, FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { overriding } from '../../base/overriding.ts'
import { encodeBatches, type FlatBatch } from '../../parquet/batch-files.ts'
import { SMALL_FILE_BYTES } from '../../parquet/read/input-file.ts'
import { writeSettings } from '../parquet-layout.ts'
import { type Shape, shapesOf } from './shape.ts'
import { Shredder } from './shredder.ts'

const RUN_ROWS = 2000
/** Quick to write and read, and small enough to hold. */
export const TRANSIT_SETTINGS = writeSettings(new Map([['write.parquet.compression-codec', 'snappy']]), {})

function* runsOf(shapes: Shape[], blocks: Iterable<AvroBlock>): Generator<FlatBatch[]> {
  const shredder = new Shredder(shapes)
  for (const { count, records } of blocks) {
    for (let i = 0; i < count; i++) {
      shredder.add(records)
      if (shredder.rows === RUN_ROWS) yield shredder.take()
    }
  }
  if (shredder.rows > 0) yield shredder.take()
}

/** The same rows under the file's own schema and field ids, so that the engine's rules of projection apply to both. */
async function toParquet(location: string, bytes: Uint8Array): Promise<Uint8Array> {
  try {
    const { schemaJson, blocks } = await openAvroFile(location, bytes)
    const shapes = shapesOf(parseAvroSchema(schemaJson))
    const fields = shapes.map(({ node }) => node)
    return await encodeBatches(fields, TRANSIT_SETTINGS, runsOf(shapes, blocks))
  } catch (cause) {
    if (cause instanceof UnsupportedError)
      throw new UnsupportedError(`${location} cannot be read: ${cause.message}`, { cause })
    throw cause instanceof FirnError ? cause : new DamagedFileError(location, messageOf(cause), { cause })
  }
}

/** A store that gives an Avro file as Parquet when it is read whole. Tell the engine its `sizeToRead`. */
export function readingAvro(store: ObjectStore): ObjectStore {
  return overriding(store, {
    async read(location) {
      const bytes = await store.read(location)
      return isAvroFile(bytes) ? toParquet(location, bytes) : bytes
    },
  })
}

/** Keeps the engine from reading ranges of an Avro file. */
export function sizeToRead({ size, isAvro }: { size: number; isAvro?: boolean }): number {
  return isAvro ? Math.min(size, SMALL_FILE_BYTES) : size
}
