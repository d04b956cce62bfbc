import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { ByteWriter } from '../../../../../shared/base/bytes.ts'
import { parseCell } from '../../../../../shared/data/import/text/cells.ts'
import { quickCell } from '../../../../../shared/data/import/text/quick-cells.ts'
import { plainValue } from '../../../../../shared/data/parquet-layout.ts'
import { parseSchemaText } from '../../../../../shared/iceberg/schema-text.ts'

function typeOf(spelled, timeZone) {
  const { fields, limits } = parseSchemaText(`a ${spelled}`)
  return [fields[0].type, { limit: limits.get(1), timeZone }]
}

function parse(spelled, text, timeZone) {
  const [type, options] = typeOf(spelled, timeZone)
  return parseCell(type, text, options)
}

const micros = (iso) => BigInt(Date.parse(iso)) * 1000n

test.each([
  ['bigint', '-9223372036854775808', -(2n ** 63n)],
  ['bigint', '9007199254740993', 9007199254740993n],
  ['int', ' +007 ', 7],
  ['int', '1.0E3', 1000],
  ['tinyint', '-128', -128],
  ['decimal(38,10)', '1234567890123456789012345678.0123456789', 12345678901234567890123456780123456789n],
  ['decimal(5,2)', '1.500', 150n],
  ['decimal(10,9)', '0E-9', 0n],
  ['double', '-0.0', -0],
  ['double', '4.9E-324', 5e-324],
  ['double', '0.10000000000000001', 0.1],
  ['double', '-Inf', Number.NEGATIVE_INFINITY],
  ['float', '3.4028235E38', 3.4028234663852886e38],
  // Rounding to a double first gives the float above.
  ['float', '7.038531e-26', new Float32Array(Uint32Array.of(0x15ae43fd).buffer)[0]],
  ['boolean', 'TRUE', true],
  ['date', '20250201', 20120],
  ['date', '2025/2/1 00:00:00', 20120],
  ['date', '0001-01-01', -719162],
  ['timestamp', '1969-12-31T23:59:59.999999Z', -1n],
  ['timestamp', '2025-02-01 10:00:00.123000000+05:30', micros('2025-02-01T04:30:00.123Z')],
  ['timestamp_ns', '1970-01-01 00:00:00.000000001', 1n],
  ['char(3)', '😀     ', '😀  '],
  ['varchar(2)', '😀😀', '😀😀'],
  ['binary', '/wA=', Buffer.of(255, 0)],
  ['binary', '[FF 00]', Buffer.of(255, 0)],
])('%s reads %j', (type, text, value) => expect(parse(type, text)).toEqual(value))

test.each([
  ['bigint', '9223372036854775808', 'out of range'],
  ['bigint', '1e999999999', 'out of range'],
  ['tinyint', '128', 'out of range'],
  ['smallint', '-32769', 'out of range'],
  ['int', '1.5', 'not a whole number'],
  ['int', '1,000', 'not a plain number'],
  ['double', '0x10', 'not a plain number'],
  ['decimal(5,2)', '1.005', 'more than 2 decimal places'],
  ['decimal(5,2)', '1000', 'out of range'],
  ['double', '9007199254740993', 'last digits would change'],
  ['double', '1e309', 'out of range'],
  ['double', '1e-400', 'out of range'],
  ['float', '16777217', 'last digits would change'],
  ['float', '1234567.89', 'last digits would change'],
  ['float', '1e39', 'out of range'],
  ['date', '2025-02-29', 'not a date'],
  ['date', '01/02/2025', 'not a date'],
  ['date', '2025-02-01 00:00:01', 'time of day'],
  ['timestamp', '2025-02-01 00:00:00.1234567', 'more than 6 decimal places'],
  ['timestamp', '1738368000', 'not a time'],
  ['timestamp', '2025-02-01 00:00:00+25:00', 'not a time'],
  ['timestamp_ntz', '2025-02-01 00:00:00+01:00', 'states a zone'],
  ['timestamp_ns', '2300-01-01 00:00:00', 'out of range'],
  ['varchar(2)', 'abc', '3 characters'],
  ['string', 'a\ud800', 'surrogate'],
  ['binary', 'not base 64', 'Base64'],
  ['fixed(3)', '/wA=', '2 bytes'],
])('%s refuses %j', (type, text, cause) => {
  expect(() => parse(type, text)).toThrow(`does not fit ${type}: `)
  expect(() => parse(type, text)).toThrow(cause)
})

test('a time without a zone is in the given one', () => {
  const berlin = (text, type = 'timestamp') => parse(type, text, 'Europe/Berlin')
  expect(berlin('2025-07-01 12:00:00')).toBe(micros('2025-07-01T10:00Z'))
  expect(berlin('2025-10-26 02:30:00')).toBe(micros('2025-10-26T00:30Z'))
  expect(berlin('2025-10-26 03:00:00')).toBe(micros('2025-10-26T02:00Z'))
  expect(berlin('2025-07-01 12:00:00Z')).toBe(micros('2025-07-01T12:00Z'))
  expect(berlin('2025-07-01 12:00:00', 'timestamp_ntz')).toBe(micros('2025-07-01T12:00Z'))
  expect(() => berlin('2025-03-30 02:30:00')).toThrow('the clocks of Europe/Berlin skip that time')
})

test('whatever is printed for a float or a double reads back as it', () => {
  const finite = { noNaN: true, noDefaultInfinity: true }
  const check = fc.property(fc.double(finite), fc.float(finite), (double, float) => {
    for (const text of [String(double + 0), double.toPrecision(17)]) expect(parse('double', text)).toBe(double + 0)
    for (const text of [String(float + 0), float.toPrecision(9)]) expect(parse('float', text)).toBe(float + 0)
  })
  fc.assert(check, { seed: 1, numRuns: 2000 })
})

describe('the quick writers agree with parseCell', () => {
  const edges = [7, 15, 24, 31, 53, 63]
    .map((bits) => 2n ** BigInt(bits))
    .concat([9, 15, 16, 18, 19].map((n) => 10n ** BigInt(n)))
  const nearEdge = fc.tuple(fc.constantFrom(...edges), fc.bigInt(-2n, 2n)).map(([edge, step]) => String(edge + step))
  const numbers = fc
    .tuple(
      fc.constantFrom('', '-'),
      fc.oneof(nearEdge, fc.stringMatching(/^\d{1,22}$/, { size: 'medium' }), fc.nat(999).map(String)),
      fc.nat(6),
    )
    .map(
      ([sign, digits, places]) => sign + (places % 2 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`),
    )
  const days = /^[0-2]\d\d\d-(0\d|1[0-3])-([0-2]\d|3[0-2])$/
  const clock = /^[T ](0\d|2[34]):[056]\d:[056]\d(\.\d{0,7})?(Z|[+-](0\d|1[789]):[036]0)?$/
  const times = fc.tuple(fc.stringMatching(days), fc.stringMatching(clock)).map((parts) => parts.join(''))
  const spoiled = (texts) =>
    fc.oneof(
      texts,
      texts,
      fc
        .tuple(texts, fc.nat(25), fc.constantFrom(...'-.:e /x'))
        .map(([text, at, char]) => text.slice(0, at) + char + text.slice(at + 1)),
    )
  const numeric = [
    'tinyint',
    'int',
    'bigint',
    'float',
    'double',
    'decimal(9,2)',
    'decimal(16,0)',
    'decimal(18,4)',
    'decimal(19,0)',
    'decimal(38,9)',
  ]
  test.each([
    ...numeric.map((type) => [type, numbers]),
    ['date', fc.stringMatching(days)],
    ['timestamp', times],
    ['timestamp_ntz', times],
    ['string', fc.oneof(fc.string({ unit: 'binary' }), fc.string({ minLength: 90, maxLength: 110 }))],
    ['varchar(4)', fc.string({ unit: 'grapheme', maxLength: 5 })],
  ])('%s', (spelled, texts) => {
    const [type, options] = typeOf(spelled, 'America/New_York')
    const quick = quickCell(type, options)
    let taken = 0
    for (const text of fc.sample(spoiled(texts), { seed: 2, numRuns: 2500 })) {
      const out = new ByteWriter()
      const isTaken = quick(`12${text}34`, 2, text.length + 2, out)
      const expected = isTaken ? Buffer.from(plainValue(type, parseCell(type, text, options))).toString('hex') : ''
      expect(Buffer.from(out.written()).toString('hex', type.kind === 'string' ? 4 : 0), text).toBe(expected)
      if (isTaken) taken++
    }
    expect(taken).toBeGreaterThan(50)
  })
})
