// Reads an Avro data file a block at a time, so that memory does not grow with the file.
import { sameBytes } from '../base/bytes.ts'
import { asDamage, DamagedFileError, UnsupportedError } from '../base/errors.ts'
import { formatBytes } from '../base/quantities.ts'
import { type BlockCompressor, blockCompressor, isAvroCodec } from './compression.ts'
import { type AvroBlock, isAvroFile, NO_SYNC, type Preamble, readBlock, readPreamble, SYNC_BYTES } from './container.ts'
import type { FileWindow } from './file-window.ts'
import { LIMITS } from './limits.ts'

/** The count of records, and their stored length. */
const BLOCK_HEAD_BYTES = 20
const USUAL_HEADER_BYTES = 1024 * 1024

/** Runs `parse`, and blames the file for its failure. A store's failure must stay outside: it is no damage. */
export function parsing<T>({ location }: FileWindow, parse: () => T): T {
  try {
    return parse()
  } catch (cause) {
    throw asDamage(location, cause)
  }
}

/** The caller must read each block to its end, and check that with `checkBlockEnd`. */
export async function streamAvroFile(
  file: FileWindow,
): Promise<Pick<Preamble, 'schemaJson' | 'header'> & { blocks: AsyncIterable<AvroBlock> }> {
  const { schemaJson, codec, header, sync } = await preambleOf(file)
  if (!isAvroCodec(codec)) throw new UnsupportedError(`the Avro codec "${codec}" is not supported`)
  return { schemaJson, header, blocks: blocksOf(file, await blockCompressor(codec), new Uint8Array(sync)) }
}

async function preambleOf(file: FileWindow): Promise<Preamble> {
  await file.hold(USUAL_HEADER_BYTES)
  try {
    return readPreamble(file.reader)
  } catch {
    // The header does not state its length, and may only be longer than usual.
    file.reader.position = 0
    if (isAvroFile(file.reader.buffer)) await file.hold(LIMITS.dataBlockBytes)
    return parsing(file, () => readPreamble(file.reader))
  }
}

async function* blocksOf(file: FileWindow, compressor: BlockCompressor, sync: Uint8Array): AsyncGenerator<AvroBlock> {
  while (true) {
    if (file.lacks(BLOCK_HEAD_BYTES)) await file.hold(BLOCK_HEAD_BYTES)
    if (file.reader.remaining === 0) return
    const [count, length] = parsing(file, () => [file.reader.number(), file.reader.number()])
    if (length > LIMITS.dataBlockBytes) {
      // Only the marker tells a large block from a damaged length.
      if (!sameBytes(await file.peek(length, SYNC_BYTES), sync)) throw new DamagedFileError(file.location, NO_SYNC)
      throw blockTooLarge()
    }
    if (file.lacks(length + SYNC_BYTES)) await file.hold(length + SYNC_BYTES)
    const block = parsing(file, () =>
      readBlock(file.reader, { count, length, sync }, compressor, LIMITS.dataBlockBytes),
    )
    if (!block) throw blockTooLarge()
    yield block
  }
}

function blockTooLarge(): UnsupportedError {
  return new UnsupportedError(`an Avro block passes firn's limit of ${formatBytes(LIMITS.dataBlockBytes)} in memory`)
}
