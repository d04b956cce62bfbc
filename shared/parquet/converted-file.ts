// Presents rows of another format as a Parquet file, of which only a part need be in memory.
import { crc32 } from 'node:zlib'
import { concatBytes, plainBytes } from '../base/bytes.ts'
import { FileError, UnsupportedError } from '../base/errors.ts'
import { plural } from '../base/quantities.ts'
import { compressorFor } from '../compression/codecs.ts'
import { type Batch, plainByteLength } from './batch.ts'
import { type Column, fileSchemaOf } from './column.ts'
import type { WriteSettings } from './merge-types.ts'
import { FileBytes } from './read/input-file.ts'
import { RowGroupBuilder } from './row-group-builder.ts'
import { RunPages } from './run-pages.ts'
import type { SchemaNode } from './schema.ts'
import { sumOf } from './sum.ts'
import { FileWriter } from './write/file-writer.ts'
import { PageMemory } from './write/page-memory.ts'

/** What a row group decodes to. A wide table's are larger, which keeps the footer small. */
const GROUP_BYTES = 8 * 1024 * 1024
const COLUMN_BYTES = 32 * 1024
const MAX_GROUP_BYTES = 32 * 1024 * 1024
/** The footer is all that grows with the file, by about a kilobyte for each chunk. */
const MAX_CHUNKS = 200_000
/** A reader may fetch the next row group while it still needs this one. */
const RECENT_GROUPS = 2

export interface RowSource {
  location: string
  fields: SchemaNode[]
  /** Its runs are large enough for pages, and have dictionaries where those pay. They are stored as they come. */
  isPaged?: boolean
  /** Yields the same runs at each call. A run has the same rows of every column. */
  runs(): AsyncIterable<Batch[]>
}

interface Part {
  offset: number
  length: number
  checksum: number
}

function addRun(group: RowGroupBuilder | RunPages, columns: readonly Column[], run: Batch[]): void {
  group.addBatches(
    run.map(({ repetition, definition, ...batch }, i) => [
      {
        ...batch,
        repetition: columns[i].maxRepetition > 0 ? repetition : undefined,
        definition: columns[i].maxDefinition > 0 ? definition : undefined,
      },
    ]),
  )
}

/** The memory of the last small conversion. Fresh memory for each of many files would cost garbage collections. */
let spareMemory: PageMemory | undefined

/** Yields the file's bytes: each row group, and then the indexes and the footer. Less than a row group is one part. */
async function* encodeParts({ fields, runs, isPaged }: RowSource, settings: WriteSettings): AsyncGenerator<Uint8Array> {
  const schema = fileSchemaOf(fields)
  const { columns } = schema
  const format = { settings, compressor: await compressorFor(settings.codec) }
  const groupBytes = Math.min(Math.max(GROUP_BYTES, columns.length * COLUMN_BYTES), MAX_GROUP_BYTES)
  const maxGroups = Math.ceil(MAX_CHUNKS / columns.length)
  const memory = spareMemory ?? new PageMemory()
  spareMemory = undefined
  const written: (readonly Uint8Array[])[] = []
  const write = async (chunks: readonly Uint8Array[]) => void written.push(chunks)
  const takeWritten = (): Uint8Array => plainBytes(Buffer.concat(written.splice(0).flat()))
  const file = new FileWriter({ write, close: async () => {} }, schema, settings)
  let group: RowGroupBuilder | RunPages | undefined
  let [groups, bytes] = [0, 0]
  const endGroup = async (): Promise<void> => {
    if (!group) return
    await file.writeRowGroup(group.rows, group.finish())
    group = undefined
    bytes = 0
  }
  for await (const run of runs()) {
    if (!group && ++groups > maxGroups)
      throw new UnsupportedError(`it decodes to more than firn can convert with ${plural(columns.length, 'column')}`)
    group ??= isPaged
      ? new RunPages(columns, format, groupBytes, memory)
      : new RowGroupBuilder(columns, format, groupBytes, 'sample', memory)
    addRun(group, columns, run)
    bytes += sumOf(run, (batch) => batch.entries + plainByteLength(batch))
    if (bytes < groupBytes) continue
    await endGroup()
    yield takeWritten()
    memory.clear()
  }
  const isSmall = groups === 1 && group !== undefined
  await endGroup()
  if (!isSmall && written.length > 0) yield takeWritten()
  await file.close()
  const last = takeWritten()
  memory.clear()
  if (isSmall) spareMemory = memory
  yield last
}

/** Makes a file's row groups again as they are read. Going back to an earlier one begins a new pass. */
class Replay {
  readonly #source: RowSource
  readonly #settings: WriteSettings
  readonly #parts: Part[]
  #pass: AsyncGenerator<Uint8Array> | undefined
  #made = 0
  #recent: Uint8Array[] = []
  #turn: Promise<unknown> = Promise.resolve()

  constructor(source: RowSource, settings: WriteSettings, parts: Part[]) {
    this.#source = source
    this.#settings = settings
    this.#parts = parts
  }

  /** Columns are fetched several at once, and share one pass. */
  readonly fetch = (offset: number, length: number): Promise<Uint8Array> => {
    const read = this.#turn.then(() => this.#read(offset, offset + length))
    this.#turn = read
    return read
  }

  async #read(start: number, end: number): Promise<Uint8Array> {
    const found: Uint8Array[] = []
    for (const [place, { offset, length }] of this.#parts.entries()) {
      if (offset >= end || offset + length <= start) continue
      found.push((await this.#partAt(place)).subarray(Math.max(0, start - offset), end - offset))
    }
    return concatBytes(found)
  }

  async #partAt(place: number): Promise<Uint8Array> {
    if (!this.#pass || place < this.#made - this.#recent.length) {
      this.#pass = encodeParts(this.#source, this.#settings)
      this.#made = 0
      this.#recent = []
    }
    for (; this.#made <= place; this.#made++) {
      const { done, value } = await this.#pass.next()
      if (done || crc32(value) !== this.#parts[this.#made].checksum)
        throw new FileError(this.#source.location, 'the file changed while it was being read')
      this.#recent = [...this.#recent, value].slice(-RECENT_GROUPS)
    }
    return this.#recent[place - this.#made + this.#recent.length]
  }
}

/**
 * Encodes all rows once, so that the footer is known and any fault is found before a row is used. A result of more than
 * `keptBytes` is not kept: its row groups are encoded again as they are read.
 */
export async function convertedFile(source: RowSource, settings: WriteSettings, keptBytes: number): Promise<FileBytes> {
  const parts: Part[] = []
  let kept: Uint8Array[] = []
  let [size, keptFrom] = [0, 0]
  const noteKept = (): void => {
    let offset = keptFrom
    for (const bytes of kept) {
      parts.push({ offset, length: bytes.length, checksum: crc32(bytes) })
      offset += bytes.length
    }
  }
  for await (const bytes of encodeParts(source, settings)) {
    if (size > keptBytes) {
      noteKept()
      kept = []
      keptFrom = size
    }
    kept.push(bytes)
    size += bytes.length
  }
  if (keptFrom === 0) return FileBytes.of(concatBytes(kept))
  noteKept()
  return FileBytes.endingIn(concatBytes(kept), keptFrom, new Replay(source, settings, parts).fetch)
}
