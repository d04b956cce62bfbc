// zlib is the judge. Deflate has no checksum, so what zlib refuses must not be accepted either.
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { inflateSmall } from '../../../shared/compression/small-inflate.ts'

const ENTRY = Buffer.from(Array.from({ length: 40 }, (_, i) => `s3://lake/data/${i ** 3}.parquet`).join())

const piece = fc.oneof(
  fc.uint8Array({ maxLength: 60 }),
  fc.string({ maxLength: 200, size: 'max' }).map((text) => Buffer.from(text)),
  fc.tuple(fc.nat(700), fc.nat(255)).map(([length, byte]) => Buffer.alloc(length, byte)),
  fc.nat(ENTRY.length).map((from) => ENTRY.subarray(from)),
)
const stream = fc
  .tuple(
    fc.array(piece, { maxLength: 12 }),
    fc.nat(9),
    fc.constantFrom(constants.Z_DEFAULT_STRATEGY, constants.Z_FIXED, constants.Z_HUFFMAN_ONLY, constants.Z_RLE),
  )
  .map(([pieces, level, strategy]) => deflateRawSync(Buffer.concat(pieces), { level, strategy }))

/** Whether it was accepted. */
function agreesWithZlib(bytes) {
  const own = inflateSmall(bytes)
  if (own) expect(own.equals(inflateRawSync(bytes))).toBe(true)
  return own !== undefined
}

test("reads most small streams, also with the part of a checksum that Python's writers leave after them", () => {
  const streams = fc.sample(stream, { numRuns: 2000, seed: 1 })
  expect(streams.filter(agreesWithZlib).length).toBeGreaterThan(1000)
  expect(inflateSmall(Buffer.concat([deflateRawSync(ENTRY), Buffer.of(1, 2, 3)]))).toEqual(ENTRY)
})

test.each([constants.Z_DEFAULT_STRATEGY, constants.Z_FIXED])(
  'is as strict as zlib with damage (strategy %i)',
  (strategy) => {
    const sound = deflateRawSync(ENTRY, { strategy })
    const flipped = Array.from({ length: 8 * sound.length }, (_, bit) =>
      sound.map((byte, i) => (i === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)),
    )
    const accepted = flipped.filter(agreesWithZlib).length
    expect(accepted).toBeGreaterThan(0)
    expect(accepted).toBeLessThan(flipped.length)
    // The whole stream is still in the shared buffer, after the cut.
    for (let length = 0; length < sound.length; length++) {
      expect([agreesWithZlib(sound), agreesWithZlib(sound.subarray(0, length))]).toEqual([true, false])
    }
  },
)

test('leaves a large result to zlib', () => {
  expect(inflateSmall(deflateRawSync(Buffer.alloc(16_000)))).toHaveLength(16_000)
  expect(inflateSmall(deflateRawSync(Buffer.alloc(17_000)))).toBeUndefined()
})
