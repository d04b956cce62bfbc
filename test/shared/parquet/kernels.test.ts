import fc from 'fast-check'
import { expect, test } from 'vitest'
import { assembleKernels } from '../../../infra/assemble.ts'
import { ByteWriter } from '../../../shared/base/bytes.ts'
import { decodeRle, encodeRle } from '../../../shared/parquet/encodings/rle.ts'
import { BINARY } from '../../../shared/parquet/kernels/binary.ts'
import { bytesOf, ValueBuffer } from '../../../shared/parquet/values.ts'
import { Dictionary } from '../../../shared/parquet/write/dictionary.ts'
import { int, seeded } from './support/model.ts'

test('the WebAssembly binary is made from its source', async () => {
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

test('a page may be larger than the memory that is kept for arguments', () => {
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

/** `width` 0 is for values that carry their length. */
function valuesOf(cells, width) {
  const buffer = new ValueBuffer(width)
  for (const cell of cells) {
    const plain = width > 0 ? cell : Buffer.concat([int(cell.length, 4), cell])
    buffer.push(new DataView(plain.buffer, plain.byteOffset), 0, plain.length)
  }
  return buffer.values()
}

test('a few indexes into a large dictionary are translated without a copy of it', () => {
  const source = valuesOf(
    Array.from({ length: 10_000 }, (_, i) => int(i, 8)),
    8,
  )
  const dictionary = new Dictionary(8)
  const numbers = new Int32Array(4).fill(-1)
  dictionary.remap(source, Int32Array.of(9999, 5, 9999), numbers, 1)
  expect([...numbers]).toEqual([-1, 0, 1, 0])
  expect(Buffer.from(bytesOf(dictionary.copy()))).toEqual(Buffer.concat([int(9999, 8), int(5, 8)]))
  expect(dictionary.memoryBytes).toBeLessThan(source.bytes.length)
  dictionary.close()
})

test.each([0, 4, 8, 12, 33])('a dictionary of width %i numbers values as a Map does, through its growth', (width) => {
  const rng = seeded(width)
  // Values that differ only in their last bytes, or only in length.
  const cell = () => Buffer.concat([Buffer.alloc((width || 3 + rng.below(40)) - 3), int(rng.below(40_000), 3)])
  const dictionary = new Dictionary(width)
  const model = new Map()
  const numberOf = (value) => {
    const key = value.toString('hex')
    if (!model.has(key)) model.set(key, model.size)
    return model.get(key)
  }
  for (const count of [1, 127, 128, 129, 30_000, 30_000]) {
    const [direct, source] = [0, 1].map(() => Array.from({ length: count }, cell))
    const picks = Int32Array.from(source, () => rng.below(count))
    const numbers = new Int32Array(2 * count)
    dictionary.encode(valuesOf(direct, width), numbers, 0)
    dictionary.remap(valuesOf(source, width), picks, numbers, count)
    expect(numbers.join()).toBe([...direct, ...Array.from(picks, (pick) => source[pick])].map(numberOf).join())
  }
  const entries = Array.from(model.keys(), (key) => Buffer.from(key, 'hex'))
  expect(Buffer.compare(bytesOf(dictionary.copy()), bytesOf(valuesOf(entries, width)))).toBe(0)
  dictionary.close()
})
