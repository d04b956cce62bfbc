import zlib from 'node:zlib'
import { compressors } from 'hyparquet-compressors'
import { expect, test } from 'vitest'
import { compressorFor } from '../../../shared/compression/codecs.ts'
import { nativeZstd } from '../../../shared/compression/native-zstd.ts'
import { checksumOf, withNewHead } from '../../../shared/parquet/checksum.ts'
import { seeded } from '../parquet/support/model.ts'

const rng = seeded(1)
const words = Array.from({ length: 300 }, () => rng.bytes(1 + rng.below(40)))
const DATA = new Uint8Array(
  Buffer.concat([...Array.from({ length: 20_000 }, () => rng.pick(words)), Buffer.alloc(900), rng.bytes(700)]),
)
const CODECS = ['SNAPPY', 'GZIP', 'BROTLI', 'ZSTD', 'LZ4', 'LZ4_RAW'] as const

test.each(CODECS)('another library decompresses our %s', async (codec) => {
  const { compress } = await compressorFor(codec)
  for (const bytes of [DATA, DATA.subarray(0, 13), DATA.subarray(0, 1)]) {
    expect(Buffer.compare(compressors[codec](compress(bytes), bytes.length), bytes)).toBe(0)
  }
  expect(compress(DATA).length).toBeLessThan(DATA.length / 2)
})

test.each(CODECS)('%s refuses data that is cut short or of another length, and works afterwards', async (codec) => {
  const { compress, decompress } = await compressorFor(codec)
  const compressed = compress(DATA)
  for (const cut of [1, 100, 700, 9000])
    expect(() => decompress(compressed.subarray(0, -cut), DATA.length), `less ${cut}`).toThrow(codec)
  for (const size of [DATA.length - 1, DATA.length + 1, 10]) expect(() => decompress(compressed, size)).toThrow(codec)
  expect(Buffer.compare(decompress(compressed, DATA.length), DATA)).toBe(0)
})

test.each(['GZIP', 'ZSTD'] as const)('a %s page may be several streams in a row', async (codec) => {
  const { compress, decompress } = await compressorFor(codec)
  const page = Buffer.concat([compress(DATA.subarray(0, 999)), compress(DATA.subarray(999))])
  expect(Buffer.compare(decompress(page, DATA.length), DATA)).toBe(0)
})

test("Node's own zstd passes its self-test wherever Node has one", () => {
  expect(nativeZstd() !== undefined).toBe('createZstdCompress' in zlib)
})

test('bytes go before a zstd frame of any size without decompressing it, and other libraries agree', async () => {
  const { compress, decompress, prepend } = await compressorFor('ZSTD')
  const prefix = Uint8Array.of(1, 2, 3, 4, 5, 6, 7)
  // One block of 200 times the byte 9, in a frame with no stated size, as parquet-java writes them.
  const streamed = Uint8Array.of(0x28, 0xb5, 0x2f, 0xfd, 0, 0x58, 0x43, 0x06, 0, 9)
  const pages = [1, 250, 300, 65_790, DATA.length].map((size) => DATA.subarray(0, size))
  for (const [frame, content] of [...pages.map((page) => [compress(page), page]), [streamed, Buffer.alloc(200, 9)]]) {
    const expected = Buffer.concat([prefix, content])
    const { head, replacedBytes } = prepend(prefix, frame)
    const longer = Buffer.concat([head, frame.subarray(replacedBytes)])
    expect(expected.equals(decompress(longer, expected.length))).toBe(true)
    expect(expected.equals(compressors.ZSTD(longer, expected.length))).toBe(true)
  }
  const withChecksum = streamed.with(4, 4)
  expect(prepend(prefix, withChecksum)).toBeUndefined()
})

test.each([0, 1, 2, 255, 4096, DATA.length])('a checksum follows a new head before %i bytes', (length) => {
  const [oldHead, newHead, tail] = [rng.bytes(6), rng.bytes(17), DATA.subarray(0, length)]
  expect(withNewHead(checksumOf([oldHead, tail]), oldHead, newHead, length)).toBe(
    zlib.crc32(Buffer.concat([newHead, tail])) | 0,
  )
})
