import { FormatError } from '../base/bytes.ts'
import type { ObjectStore } from '../base/object-store.ts'
import type { FileSchema } from './format/footer.ts'
import type { MergeOutput, MergeRequest } from './merge-types.ts'
import { FileBytes, openParquet } from './read/input-file.ts'
import { RowGroupBuilder } from './row-group-builder.ts'
import { isFileFull, rowGroupTarget, type SizeTargets } from './sizing.ts'
import { checkAllRows, checkFooter, type Digest, Tally, VerificationError } from './verify.ts'
import { FileWriter } from './write/file-writer.ts'
import type { PageFormat } from './write/page-encoder.ts'
import { PageMemory } from './write/page-memory.ts'

type OutputRequest = Pick<MergeRequest, 'fileBytes' | 'nextLocation' | 'verify'>

/** The files of one merge: begins and ends their row groups, rolls them, and reads each one back. */
export class Outputs {
  readonly finished: MergeOutput[] = []
  /** From the footers as they were read back. */
  readonly tally = new Tally()
  private readonly store: ObjectStore
  private readonly request: OutputRequest
  private readonly schema: FileSchema
  private readonly format: PageFormat
  private readonly targets: SizeTargets
  private readonly memory = new PageMemory()
  private readonly begun: string[] = []
  private current: { file: FileWriter; digests: Digest[][] } | undefined
  private group: RowGroupBuilder | undefined
  private writtenBytes = 0

  constructor(store: ObjectStore, request: OutputRequest, schema: FileSchema, format: PageFormat) {
    this.store = store
    this.request = request
    this.schema = schema
    this.format = format
    this.targets = { rowGroupBytes: format.settings.rowGroupBytes, fileBytes: request.fileBytes }
  }

  /** The row group for the next rows. `upcomingShare` is the input still to come, over the input used so far. */
  async rowGroup(upcomingShare: number): Promise<RowGroupBuilder> {
    if (this.group?.rows && this.group.isFull((bytes) => (this.writtenBytes + bytes) * upcomingShare)) {
      const file = await this.endRowGroup(this.group)
      if (isFileFull(this.targets, file.size, this.writtenBytes * upcomingShare)) await this.endFile()
    }
    const target = rowGroupTarget(this.targets, this.current?.file.size ?? 0)
    this.group ??= new RowGroupBuilder(this.schema.columns, this.format, target, this.request.verify, this.memory)
    return this.group
  }

  async finish(): Promise<void> {
    if (this.group?.rows) await this.endRowGroup(this.group)
    await this.endFile()
  }

  /** Removes all that was written. Never throws: what cannot be deleted is left as an orphan. */
  async discard(): Promise<void> {
    await this.current?.file.abort()
    if (this.begun.length > 0) await this.store.delete(this.begun).catch(() => {})
  }

  private async endRowGroup(group: RowGroupBuilder): Promise<FileWriter> {
    this.group = undefined
    const chunks = await blamingOutput(async () => group.finish())
    this.current ??= { file: this.beginFile(), digests: [] }
    const { file, digests } = this.current
    if (group.digests) digests.push(group.digests)
    const before = file.size
    await file.writeRowGroup(group.rows, chunks)
    this.memory.clear()
    this.writtenBytes += file.size - before
    return file
  }

  private beginFile(): FileWriter {
    const location = this.request.nextLocation()
    this.begun.push(location)
    return new FileWriter(location, this.store.openWriter(location), this.schema, this.format.settings)
  }

  private async endFile(): Promise<void> {
    if (!this.current) return
    const { file, digests } = this.current
    const output = await file.close()
    this.current = undefined
    await blamingOutput(async () => {
      const stored = await openParquet(await FileBytes.openTail(this.store, output.location, output.size))
      checkFooter(stored, output)
      if (this.request.verify === 'full') await checkAllRows(stored, digests)
      for (const group of stored.footer.rowGroups) this.tally.addOutput(group)
    })
    this.finished.push(output)
  }
}

/** An output that does not parse must not be taken for damage in the input that happens to be open. */
async function blamingOutput<T>(check: () => Promise<T>): Promise<T> {
  try {
    return await check()
  } catch (cause) {
    throw cause instanceof FormatError ? new VerificationError(cause.message, { cause }) : cause
  }
}
