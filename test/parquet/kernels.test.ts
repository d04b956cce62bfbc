import fc from 'fast-check'
import { expect, test } from 'vitest'
import { assembleKernels } from '../../infra/assemble.ts'
import { ByteWriter } from '../../shared/parquet/bytes.ts'
import { decodeRle, encodeRle } from '../../shared/parquet/encodings/rle.ts'
import { BINARY } from '../../shared/parquet/kernels/binary.ts'

test('the WebAssembly binary is made from its text', async () => {
  expect(BINARY).toBe(await assembleKernels())
})

function roundTrip(numbers, width) {
  const out = new ByteWriter()
  encodeRle(out, numbers, width)
  const decoded = new numbers.constructor(numbers.length)
  decodeRle(out.written(), width, 2 ** width, decoded)
  return Buffer.from(decoded.buffer).equals(Buffer.from(numbers.buffer))
}

test('runs of every length and width come back as they went in', () => {
  const runs = fc.array(fc.tuple(fc.nat(), fc.constantFrom(1, 1, 1, 7, 8, 9, 64, 700)), { maxLength: 700, size: 'max' })
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 24 }), runs, (width, pairs) => {
      const numbers = pairs.flatMap(([value, count]) => Array(count).fill(value % 2 ** width))
      return roundTrip(Int32Array.from(numbers), width) && (width > 8 || roundTrip(Uint8Array.from(numbers), width))
    }),
    { seed: 1, numRuns: 40 },
  )
})

test("a page may be larger than the module's first memory", () => {
  const numbers = new Int32Array(5_000_000)
  for (let i = 0; i < numbers.length; i++) numbers[i] = i
  expect(roundTrip(numbers, 23)).toBe(true)
})

test.each([
  ['no header', [], 8, 'ends too early'],
  ['a header without end', Array(20).fill(0x80), 8, 'ends too early'],
  ['a run without its value', [16, 1], 16, 'ends too early'],
  ['a group cut short', [3, 1, 1, 1], 8, 'ends too early'],
  ['too few numbers', [14, 1], 8, 'ends too early'],
  ['a run out of range', [16, 5], 3, 'out of range'],
  ['a run wider than its width', [16, 0x81], 1, 'out of range'],
  ['a packed number out of range', [3, 0, 0, 0, 0, 0, 0, 0, 5], 8, 'out of range'],
  ['a negative index', [16, 255, 255, 255, 255], 32, 'out of range'],
])('%s is refused', (_, bytes, width, problem) => {
  expect(() => decodeRle(Uint8Array.from(bytes), width, 5, new Int32Array(8))).toThrow(problem)
})
