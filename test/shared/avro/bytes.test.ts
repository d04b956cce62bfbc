import fc from 'fast-check'
import { expect, test } from 'vitest'
import { AvroReader, AvroWriter } from '../../../shared/avro/bytes.ts'

test('Avro keeps every 64-bit integer', () => {
  const edges = [-(2n ** 63n), 2n ** 63n - 1n, -4503599627370497n, 2n ** 30n, -(2n ** 30n), 2n ** 27n].map((value) => [
    value,
  ])
  const property = fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), (value) => {
    const writer = new AvroWriter()
    writer.long(value)
    writer.number(Number(value % 2n ** 40n))
    const reader = new AvroReader(writer.finish())
    expect([reader.long(), reader.number(), reader.remaining]).toEqual([value, Number(value % 2n ** 40n), 0])
  })
  fc.assert(property, { seed: 1, numRuns: 2000, examples: edges })
})
