import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { applyTransform, parseTransform } from '../../../shared/iceberg/transforms.ts'
import { formatPartitionValue, parseValue } from '../../../shared/iceberg/value-text.ts'
import { compareValues, decodeValue, encodeValue } from '../../../shared/iceberg/values.ts'

const typeOf = (kind) => ({ kind, precision: 9, scale: 2, length: 4 })
const apply = (transform, kind, text) =>
  applyTransform(parseTransform(transform), typeOf(kind), parseValue(typeOf(kind), text))

describe('transforms', () => {
  // The test vectors of the table spec.
  test.each([
    ['int', '34', 2017239379],
    ['long', '34', 2017239379],
    ['decimal', '14.20', -500754589],
    ['date', '2017-11-16', -653330422],
    ['time', '22:31:08', -662762989],
    ['timestamp', '2017-11-16T22:31:08.000001', -1207196810],
    ['timestamptz', '2017-11-16T14:31:08-08:00', -2047944441],
    ['timestamp_ns', '2017-11-16T22:31:08.000001001', -1207196810],
    ['string', 'iceberg', 1210000089],
    ['uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', 1488055340],
    ['fixed', '00010203', -188683207],
    ['binary', '00010203', -188683207],
  ])('bucket hashes the %s %s', (kind, text, hash) => {
    expect(apply('bucket[2147483647]', kind, text)).toBe(hash & 0x7fffffff)
  })

  test.each([
    ['truncate[10]', 'int', '-1', -10],
    ['truncate[10]', 'long', '19', 10n],
    ['truncate[50]', 'decimal', '10.65', 1050n],
    ['truncate[2]', 'string', '😀é!', '😀é'],
    ['year', 'date', '1969-12-31', -1],
    ['month', 'timestamp', '1969-12-31 23:59:59.999999', -1],
    ['month', 'date', '2026-03-01', 674],
    ['day', 'timestamptz', '1970-01-02T00:30:00+01:00', 0],
    ['day', 'date', '5000000-01-01', 1825492972],
    ['hour', 'timestamp_ns', '1969-12-31 23:59:59.999999999', -1],
    ['void', 'int', '1', undefined],
  ])('%s of the %s %s', (transform, kind, text, result) => expect(apply(transform, kind, text)).toBe(result))
})

test.each([
  ['int', '2147483648'],
  ['int', '1.5'],
  ['long', ''],
  ['decimal', '1.234'],
  ['date', '2026-02-30'],
  ['date', '01/02/2026'],
  ['timestamp', '2026-01-01 00:00:00.0000001'],
  ['uuid', 'abcd'],
  ['boolean', 'yes'],
])('no %s is guessed from "%s"', (kind, text) => expect(parseValue(typeOf(kind), text)).toBeUndefined())

test('values survive their text and their binary form', () => {
  const long = fc.bigInt({ min: -(2n ** 62n), max: 2n ** 62n })
  const values = {
    int: fc.integer(),
    date: fc.integer(),
    long,
    decimal: long,
    timestamp: long,
    timestamptz_ns: long,
    double: fc.double(),
    float: fc.float(),
  }
  for (const [kind, arbitrary] of Object.entries(values)) {
    const type = typeOf(kind)
    const property = fc.property(arbitrary, (value) => {
      expect(decodeValue(type, encodeValue(type, value))).toBe(value)
      expect(parseValue(type, formatPartitionValue({ kind: 'identity' }, type, value))).toBe(value)
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  }
})

test('text is ordered by its UTF-8 bytes, and zeros by their sign', () => {
  expect(['😀', '\uffff', 'a'].sort(compareValues)).toEqual(['a', '\uffff', '😀'])
  expect([Number.NaN, 0, 1, -0, -1].sort(compareValues)).toEqual([-1, -0, 0, 1, Number.NaN])
})
