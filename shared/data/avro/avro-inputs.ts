import { type AvroBlock, openAvroFile } from '../../avro/container.ts'
import { parseAvroSchema } from '../../avro/schema.ts'
import { DamagedFileError, FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { encodeBatches, type FlatBatch } from '../../parquet/batch-files.ts'
import { FileBytes } from '../../parquet/read/input-file.ts'
import { writeSettings } from '../parquet-settings.ts'
import { type Shape, shapesOf } from './shape.ts'
import { Shredder } from './shredder.ts'

const RUN_ROWS = 2000
/** Settings for Parquet that exists only in memory: quick to write and read, and small enough to hold. */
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

/** Reads an Avro file whole as Parquet, under its own schema and field ids, so that one projection serves both. */
export async function openAvro(store: ObjectStore, location: string): Promise<FileBytes> {
  const bytes = await store.read(location)
  try {
    const { schemaJson, blocks } = await openAvroFile(location, bytes)
    const shapes = shapesOf(parseAvroSchema(schemaJson))
    const fields = shapes.map(({ node }) => node)
    return FileBytes.of(await encodeBatches(fields, TRANSIT_SETTINGS, runsOf(shapes, blocks)))
  } catch (cause) {
    if (cause instanceof UnsupportedError)
      throw new UnsupportedError(`${location} cannot be read: ${cause.message}`, { cause })
    throw cause instanceof FirnError ? cause : new DamagedFileError(location, messageOf(cause), { cause })
  }
}
