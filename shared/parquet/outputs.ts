import { FormatError } from '../base/bytes.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { compressorFor } from '../compression/codecs.ts'
import type { FileSchema } from './column.ts'
import type { MergeOutput, OutputFile, Sink } from './merge-types.ts'
import { FileBytes, openParquet } from './read/input-file.ts'
import { RowGroupBuilder } from './row-group-builder.ts'
import { isFileFull, rowGroupTarget, type SizeTargets } from './sizing.ts'
import { checkAllRows, checkFooter, type Digest, Tally, VerificationError } from './verify.ts'
import { FileWriter } from './write/file-writer.ts'
import type { PageFormat } from './write/page-encoder.ts'
import { PageMemory } from './write/page-memory.ts'

/** Begins an output file in an object store. */
export function storedFile(store: ObjectStore, location: string): OutputFile {
  const readBack = (size: number) => FileBytes.openTail(store, location, size)
  return { name: location, writer: store.openWriter(location), readBack }
}

interface OpenFile {
  target: OutputFile
  file: FileWriter
  digests: Digest[][]
}

/** Writes the files of one merge: begins and ends their row groups, rolls to a new file, and reads each one back. */
export class Outputs {
  readonly finished: MergeOutput[] = []
  /** Counts from the footers as they were read back. */
  readonly tally = new Tally()
  private readonly sink: Sink
  private readonly schema: FileSchema
  private readonly format: PageFormat
  private readonly targets: SizeTargets
  private readonly memory = new PageMemory()
  private current: OpenFile | undefined
  private group: RowGroupBuilder | undefined
  private writtenBytes = 0
  /** The last file, which is closed and read back while the next one's first row group is built. */
  private closing: Promise<void> = Promise.resolve()

  private constructor(sink: Sink, schema: FileSchema, format: PageFormat) {
    this.sink = sink
    this.schema = schema
    this.format = format
    this.targets = { rowGroupBytes: sink.settings.rowGroupBytes, fileBytes: sink.fileBytes }
  }

  /** Writes to the sink the rows that `fill` adds. After a throw, the file that was open is aborted. */
  static async write(sink: Sink, schema: FileSchema, fill: (outputs: Outputs) => Promise<void>): Promise<Outputs> {
    const { settings } = sink
    const outputs = new Outputs(sink, schema, { settings, compressor: await compressorFor(settings.codec) })
    try {
      await fill(outputs)
      if (outputs.group?.rows) await outputs.endRowGroup(outputs.group)
      outputs.endFile()
      await outputs.closing
      return outputs
    } catch (error) {
      // The caller removes closed files, so none may appear later.
      await outputs.closing.catch(() => {})
      await outputs.current?.target.writer.abort()
      throw error
    }
  }

  /** Returns the row group for the next rows. `upcomingShare` is the input still to come, over the input used so far. */
  async rowGroup(upcomingShare: number): Promise<RowGroupBuilder> {
    if (this.group?.rows && this.group.isFull((bytes) => (this.writtenBytes + bytes) * upcomingShare)) {
      const file = await this.endRowGroup(this.group)
      if (isFileFull(this.targets, file.size, this.writtenBytes * upcomingShare)) this.endFile()
    }
    // All the rows that it admitted may have been dropped.
    if (this.group?.budget.isSpent) this.group.budget.reset()
    const target = rowGroupTarget(this.targets, this.current?.file.size ?? 0)
    this.group ??= new RowGroupBuilder(this.schema.columns, this.format, target, this.sink.verify, this.memory)
    return this.group
  }

  private async endRowGroup(group: RowGroupBuilder): Promise<FileWriter> {
    this.group = undefined
    const chunks = await blamingOutput(async () => group.finish())
    await this.closing
    const { file, digests } = this.current ?? this.beginFile()
    if (group.digests) digests.push(group.digests)
    const before = file.size
    await file.writeRowGroup(group.rows, chunks)
    this.memory.clear()
    this.writtenBytes += file.size - before
    return file
  }

  private beginFile(): OpenFile {
    const target = this.sink.begin()
    this.current = { target, file: new FileWriter(target.writer, this.schema, this.sink.settings), digests: [] }
    return this.current
  }

  private endFile(): void {
    if (!this.current) return
    this.closing = this.closeFile(this.current)
    // A failure is reported before the next file begins.
    this.closing.catch(() => {})
    this.current = undefined
  }

  private async closeFile({ target, file, digests }: OpenFile): Promise<void> {
    const output = await file.close().catch(async (error) => {
      await target.writer.abort()
      throw error
    })
    await blamingOutput(async () => {
      const stored = await openParquet(await target.readBack(output.size))
      checkFooter(stored, output, target.name)
      if (this.sink.verify === 'full') await checkAllRows(stored, digests)
      this.tally.addOutput(stored, output, this.sink.settings)
      await target.onVerified?.(stored)
    })
    this.finished.push(output)
  }
}

/** Reports an output that does not parse as a failed verification, and not as damage in the input that is open. */
async function blamingOutput<T>(check: () => Promise<T>): Promise<T> {
  try {
    return await check()
  } catch (cause) {
    throw cause instanceof FormatError ? new VerificationError(cause.message, { cause }) : cause
  }
}
