import { bufferSize } from '../base/buffers.ts'
import { Encoding } from './format/constants.ts'
import type { ChunkMetadata } from './format/footer.ts'
import type { PlannedInput } from './input.ts'
import { sumOf } from './sum.ts'

const MOST_BYTES = 256 * 1024 * 1024
/** So many files with small pages are read at once. */
const READERS = 8
/** A reader has a slice, and what its caller makes of that. */
const STEPS_PER_READER = 2

/** The memory of files that are read at the same time. A file's stored size says nothing of what its pages decode to. */
export class ReadingMemory {
  /** The most that one slice may decode to. */
  readonly stepBytes: number
  private readonly bytes: number
  private used = 0
  private readonly waiting: { bytes: number; admit(): void }[] = []

  constructor(bytes = MOST_BYTES) {
    this.bytes = Math.ceil(Math.min(bytes, bufferSize(MOST_BYTES)))
    this.stepBytes = this.bytes / READERS / STEPS_PER_READER
  }

  /** Waits until the file fits beside the others, or is alone. Call the result when it has been read. */
  async claim(input: PlannedInput): Promise<() => void> {
    const bytes = Math.min(Math.ceil(Math.max(pageBytesOf(input), this.stepBytes * STEPS_PER_READER)), this.bytes)
    await new Promise<void>((admit) => {
      this.waiting.push({ bytes, admit })
      this.admitWaiting()
    })
    return () => {
      this.used -= bytes
      this.admitWaiting()
    }
  }

  private admitWaiting(): void {
    const { waiting } = this
    while (waiting.length > 0 && this.used + waiting[0].bytes <= this.bytes) {
      this.used += waiting[0].bytes
      waiting.shift()?.admit()
    }
  }
}

/** The footer does not tell a page's size, so each chunk is taken for one page. */
function pageBytesOf({ file, plans }: PlannedInput): number {
  const sizes = file.footer.rowGroups.map(({ chunks }) =>
    sumOf(plans, ({ source }) => (source ? decodedBytesOf(chunks[source.index]) : 0)),
  )
  return sizes.reduce((most, size) => Math.max(most, size), 0)
}

function decodedBytesOf({ encodings, uncompressedBytes, unencodedBytes }: ChunkMetadata): number {
  if (!encodings.includes(Encoding.DELTA_BYTE_ARRAY)) return uncompressedBytes
  return uncompressedBytes + (unencodedBytes ?? Number.POSITIVE_INFINITY)
}
