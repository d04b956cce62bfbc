import { parsing, streamAvroFile } from '../../avro/block-stream.ts'
import { checkBlockEnd } from '../../avro/container.ts'
import { FileWindow } from '../../avro/file-window.ts'
import { LIMITS } from '../../avro/limits.ts'
import { parseAvroSchema } from '../../avro/schema.ts'
import { DamagedFileError } from '../../base/errors.ts'
import type { Allocate, ObjectStore } from '../../base/object-store.ts'
import { plural } from '../../base/quantities.ts'
import type { FlatBatch } from '../../parquet/batch-files.ts'
import { convertedFile } from '../../parquet/converted-file.ts'
import { FileBytes } from '../../parquet/read/input-file.ts'
import type { RecordedFile } from '../recorded-file.ts'
import { TRANSIT_SETTINGS, transitBudget } from '../transit.ts'
import { type Origin, type Shape, shapesOf } from './shape.ts'
import { Shredder } from './shredder.ts'

const MIB = 1024 * 1024
const RUN_ROWS = 2000
/** Of Avro's encoding. A number of one byte takes eight in a run. */
const RUN_BYTES = MIB

type Stream = Awaited<ReturnType<typeof streamAvroFile>>

async function* runsOf(file: FileWindow, { blocks }: Stream, shapes: Shape[], recorded: RecordedFile) {
  const shredder = new Shredder(shapes, LIMITS.dataBlockBytes)
  let [rows, runBytes] = [0, 0]
  const hasRoom = (): boolean => shredder.rows < RUN_ROWS && runBytes < RUN_BYTES
  for await (const block of blocks) {
    const { count, records } = block
    for (let left = count; left > 0; ) {
      parsing(file, () => {
        for (; left > 0 && hasRoom(); left--) runBytes += shredder.add(records)
      })
      if (hasRoom()) continue
      runBytes = 0
      yield shredder.take()
    }
    parsing(file, () => checkBlockEnd(block))
    rows += count
  }
  // A file that is cut at a block's end is valid Avro.
  if (rows < recorded.rows && file.fetchedBytes < recorded.size)
    throw new DamagedFileError(file.location, `it ends after ${rows} of its ${plural(recorded.rows, 'row')}`)
  if (shredder.rows > 0) yield shredder.take()
}

async function convert(
  open: () => FileWindow,
  recorded: RecordedFile,
  keptBytes: number,
  origin: Origin,
): Promise<FileBytes> {
  const begin = async (): Promise<[FileWindow, Stream]> => {
    const file = open()
    return [file, await streamAvroFile(file)]
  }
  const begun = [await begin()]
  const shapes = parsing(begun[0][0], () => shapesOf(parseAvroSchema(begun[0][1].schemaJson), origin))
  // A plain file's header tells which calendar its writer used.
  const stated = origin === 'plain' ? [...begun[0][1].header].filter(([key]) => !key.startsWith('avro.')) : []
  const settings = { ...TRANSIT_SETTINGS, keyValueMetadata: Object.fromEntries(stated) }
  async function* runs(): AsyncGenerator<FlatBatch[]> {
    yield* runsOf(...(begun.pop() ?? (await begin())), shapes, recorded)
  }
  const fields = shapes.map(({ node }) => node)
  return convertedFile({ location: recorded.path, fields, runs }, settings, keptBytes)
}

/**
 * Opens an Avro file as Parquet, under its own schema and field ids, so that one projection serves both. Only a merge
 * passes `allocate`. Nothing is decoded before the file's turn, since its size does not tell what it decodes to.
 */
export async function openAvro(
  store: ObjectStore,
  file: RecordedFile,
  allocate?: Allocate,
  origin: Origin = 'table',
): Promise<FileBytes> {
  const { path, size } = file
  const { wholeBytes, keptBytes } = transitBudget(allocate)
  const whole = size > wholeBytes ? undefined : await store.read(path, allocate, size)
  return FileBytes.toConvert(whole, () => convert(() => new FileWindow(store, path, whole), file, keptBytes, origin))
}
