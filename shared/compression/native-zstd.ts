// The zstd that Node has had since 22.15. Its public calls build a stream and a context for every page, which takes
// longer than a small page does and keeps the garbage collector busy. So this drives one stream's handle, as those
// calls do inside. The handle is not a documented API: it is tried first, and the caller has another zstd if it fails.
import zlib from 'node:zlib'
import { ByteWriter, FormatError, sameBytes } from '../base/bytes.ts'
import { scratchBytes } from '../base/scratch.ts'

export interface FrameCodec {
  /** Compresses, perhaps into a view that is valid only until the next call. */
  compress(bytes: Uint8Array, level: number): Uint8Array
  /** Decompresses one whole frame into at most `capacity` bytes. */
  decompress(frame: Uint8Array, capacity: number): Uint8Array
}

interface ZstdStream {
  _handle: {
    writeSync(
      flush: number,
      input: Uint8Array,
      from: number,
      length: number,
      output: Uint8Array,
      at: number,
      room: number,
    ): void
    onerror(message: string): void
  }
  /** What is left of the output, and of the input. */
  _writeState: Uint32Array
}

interface ZlibWithZstd {
  createZstdCompress(options: object): ZstdStream
  createZstdDecompress(): ZstdStream
}

const LEVEL_PARAMETER = 100
const END_FRAME = 2

export function zstdOptions(level: number): object {
  return { params: { [LEVEL_PARAMETER]: level } }
}

/** Turns one whole input at a time into one whole output, and returns that output's length. */
type Pump = (input: Uint8Array, output: Uint8Array) => number

function pumpOf(createStream: () => ZstdStream): Pump {
  let stream: ZstdStream | undefined
  let failure: string | undefined
  const onerror = (message: string): void => {
    failure = message
  }
  return (input, output) => {
    if (!stream) {
      stream = createStream()
      stream._handle.onerror = onerror
      failure = undefined
    }
    stream._handle.writeSync(END_FRAME, input, 0, input.length, output, 0, output.length)
    const outputLeft = stream._writeState[0]
    if (failure === undefined && outputLeft > 0 && stream._writeState[1] === 0) return output.length - outputLeft
    // It stopped in the middle of a frame, and cannot be used again.
    stream = undefined
    throw new FormatError(failure ?? 'a zstd frame is larger than its page')
  }
}

/** Returns Node's zstd, or undefined where it has none or its handle does not behave as expected. */
export function nativeZstd(): FrameCodec | undefined {
  const native = zlib as unknown as ZlibWithZstd
  const decompressor = pumpOf(() => native.createZstdDecompress())
  const compressors: Record<number, Pump> = {}
  const scratch = new ByteWriter()
  const codec: FrameCodec = {
    compress(bytes, level) {
      compressors[level] ??= pumpOf(() => native.createZstdCompress(zstdOptions(level)))
      // More than the most that zstd can add.
      scratch.reserve(bytes.length + (bytes.length >> 7) + 1024)
      const length = compressors[level](bytes, scratch.bytes)
      return scratch.bytes.subarray(0, length)
    },
    decompress(frame, capacity) {
      const output = scratchBytes(capacity + 1)
      return output.subarray(0, decompressor(frame, output))
    },
  }
  return 'createZstdCompress' in zlib && works(codec) ? codec : undefined
}

/** Checks that consecutive frames each stand alone, and decompress in any order. */
function works(codec: FrameCodec): boolean {
  try {
    const texts = ['firn '.repeat(50), 'firn is old snow '.repeat(9)].map((text) => new TextEncoder().encode(text))
    const frames = texts.map((text) => codec.compress(text, 1).slice())
    return [1, 0, 1].every((i) => sameBytes(codec.decompress(frames[i], texts[i].length), texts[i]))
  } catch {
    return false
  }
}
