// What the reader does not support, and each contradiction that it looks for.
import { expect, test } from 'vitest'
import { DamagedFileError, UnsupportedError } from '../../../shared/base/errors.ts'
import { openOrc } from '../../../shared/orc/open.ts'
import { varint, zigzag } from './encoders.ts'
import { readRows } from './rows.ts'
import { struct, writeOrc } from './writer.ts'

const column = (type, values, options) => writeOrc(struct({ c: type }), [values.map((c) => ({ c }))], options)
const withFields = (hook, fields) => ({ edit: { [hook]: (message) => ({ ...message, ...fields }) } })
const withStreams = (streams) => ({ edit: { streams: (own, id) => (id === 1 ? { ...own, ...streams } : own) } })
const stating = (statistics, more = {}) => ({
  edit: { footer: (footer) => ({ ...footer, 7: [footer[7][0], { ...footer[7][1], ...statistics }], ...more }) },
})
/** One literal in version 1 of the encoding. */
const literal = (value) => [255, ...varint(value)]
const ints = (options) => column('int', [1, 2, 4], options)
const price = { kind: 'decimal', precision: 5, scale: 2 }
const list = { kind: 'list', children: [{ kind: 'int' }] }
const nested = (depth) => (depth === 0 ? { kind: 'int' } : struct({ s: nested(depth - 1) }))
const acid = struct({
  operation: 'int',
  originalTransaction: 'long',
  bucket: 'int',
  rowId: 'long',
  currentTransaction: 'long',
  row: struct({ id: 'int' }),
})

async function failureOf(file, options) {
  return readRows(await file, options).then(
    () => undefined,
    (error) => error,
  )
}

test.each([
  ["it belongs to one of Hive's ACID tables", () => writeOrc(acid, [])],
  ['it is encrypted', () => ints(withFields('footer', { 10: { 4: 1 } }))],
  ['it is compressed with LZO', () => ints(withFields('postscript', { 2: 3 }))],
  ['it is compressed with an unknown codec, number 7', () => ints(withFields('postscript', { 2: 7 }))],
  ['it is in version 1.9999 of the ORC format', () => ints(withFields('postscript', { 4: [1, 9999] }))],
  ['column c is a union', () => column({ kind: 'union', children: [{ kind: 'int' }] }, [])],
  ['column c is a geometry', () => column('geometry', [])],
  ['its types are nested more than 100 deep', () => writeOrc(nested(101), [])],
  ['column c has a value that does not fit decimal(5, 2)', () => column(price, [[1234n, 3]])],
  ['column c has a value that does not fit decimal(5, 2)', () => column(price, [[1000n, 0]])],
  [
    'column c has a value that does not fit decimal(38, 38)',
    () => column({ ...price, precision: 38, scale: 38 }, [[2n ** 120n, 0]]),
  ],
  [
    'column c was written in the unknown time zone "Mars/Olympus"',
    () => column('timestamp', [0n], { zone: 'Mars/Olympus' }),
  ],
  [
    "column c has timestamps without their writer's zone, which engines read differently",
    () => column('timestamp', [0n], { zone: '' }),
  ],
  [
    'one of its rows decodes to more than 64 MB',
    () => column('string', ['a'], { version: 1, ...withStreams({ 2: literal(2 ** 30) }) }),
  ],
  [
    'one of its rows decodes to more than 64 MB',
    () => column(list, [[1]], { version: 1, ...withStreams({ 2: literal(2 ** 30) }) }),
  ],
])('does not support this: %s', async (message, file) => {
  const error = await failureOf(file())
  expect(error).toBeInstanceOf(UnsupportedError)
  expect(error.message).toBe(message)
})

const stripeRows = (rows) => ({
  edit: { footer: (footer) => ({ ...footer, 3: { ...footer[3][0], 5: rows }, 6: rows }) },
})
const encodedAs = (encoding) => ({ edit: { stripe: (stripe) => ({ ...stripe, 2: [stripe[2][0], encoding] }) } })
const v1 = (streams) => ({ version: 1, ...withStreams(streams) })

test.each([
  ['0 bytes are too few for an ORC file', () => Buffer.alloc(0)],
  ['it does not end as an ORC file does', () => Buffer.from('PAR1 is another format PAR1')],
  ['its footer is longer than the file', () => ints(withFields('postscript', { 1: 2 ** 40 }))],
  ['its stripes have 3 rows, and its footer states 4', () => ints(withFields('footer', { 6: 4 }))],
  ['its stripes have 0 rows, and its footer states none', () => ints(withFields('footer', { 3: [], 6: undefined }))],
  [
    'a stripe lies outside its part of the file',
    () => ints({ edit: { footer: (footer) => ({ ...footer, 3: [...footer[3], ...footer[3]], 6: 6 }) } }),
  ],
  ['its schema is malformed', () => ints(withFields('footer', { 4: [{ 1: 12, 2: 0, 3: 'loop' }] }))],
  ['a stripe states an impossible number of rows', () => ints(stripeRows(2 ** 50))],
  ['column c: a stream ends too early', () => ints(stripeRows(2 ** 31))],
  [
    'column c: a run goes on after its last row',
    () =>
      column('int', [5, 5, 5], { version: 1, edit: { ...stripeRows(2).edit, ...withStreams({ 1: [0, 0, 10] }).edit } }),
  ],
  ['column c: a stream goes on after its last row', () => column('double', [1, 2], stripeRows(1))],
  ['column c: a stream goes on after its last row', () => ints(withStreams({ 5: [1] }))],
  ["a stripe's streams do not add up to its length", () => ints(withFields('stripe', { 1: [] }))],
  ["a stripe's columns do not match the schema", () => ints(withFields('stripe', { 2: [] }))],
  ['column c: its encoding, number 4, is unknown', () => ints(encodedAs({ 1: 4 }))],
  ['column c: its type cannot have a dictionary', () => ints(encodedAs({ 1: 3 }))],
  [
    'column c: its dictionary does not have the stated size',
    () => column('string', ['a'], { dictionary: true, ...encodedAs({ 1: 3, 2: 2 ** 31 }) }),
  ],
  [
    'column c: a value lies outside its dictionary',
    () => column('string', ['a'], { dictionary: true, ...v1({ 1: literal(1) }) }),
  ],
  ['column c: a length is impossible', () => column('string', ['a'], v1({ 2: literal(2 ** 32 + 1) }))],
  ['column c: a value is too large for its type', () => column('short', [2 ** 15])],
  ['column c: a timestamp is out of range', () => column('timestamp', [0n], v1({ 5: literal(10 * 8 + 7) }))],
  ['column c: a decimal is too long', () => column(price, [[2n ** 140n, 2]])],
  [
    "a chunk is larger than the file's chunk size",
    () => column('string', ['a'.repeat(900)], { codec: 'ZSTD', ...withFields('postscript', { 3: 500 }) }),
  ],
  ...[-2, 39].map((scale) => ['column c: a scale is impossible', () => column(price, [[0n, scale]])]),
  ['column c: it has 3 values, and the footer states 2', () => ints(stating({ 1: 2 }))],
  ['column c: its values do not have the minimum', () => ints(stating({ 2: { 1: zigzag(0n) } }))],
  ['column c: its values do not have the maximum', () => ints(stating({ 2: { 2: zigzag(3n) } }))],
  ['column c: its values do not have the sum', () => ints(stating({ 2: { 3: zigzag(8n) } }))],
  ['column c: its values do not have the sum', () => column('boolean', [true, false], stating({ 5: { 1: 2 } }))],
  ['column c: its values do not have the sum', () => column('string', ['ab'], stating({ 4: { 3: zigzag(3n) } }))],
  [
    'column c: its values do not have the sum',
    () => column('double', [1, 2], stating({ 3: { 3: { double: 3.000001 } } }, { 9: 1 })),
  ],
  ...[Number.NaN, Number.POSITIVE_INFINITY].map((value) => [
    'column c: its values do not have the sum',
    () => column('double', [1, value, 2], stating({ 3: { 2: { double: 2 }, 3: { double: 4.5 } } }, { 9: 1 })),
  ]),
  ['column c: its values do not have the sum', () => column(price, [150n, 1n], stating({ 6: { 3: '1.5' } }, { 9: 1 }))],
  ['column c: its values do not have the bounds', () => column('string', ['ab'], stating({ 4: { 1: 'abc', 2: 'b' } }))],
  [
    'column c: its values do not have the bounds',
    () => column('string', ['ab'], { dictionary: true, ...stating({ 4: { 1: 'a', 2: 'aa' } }) }),
  ],
  [
    'column c: its values do not have the bounds',
    () => column('string', ['htTp://b'], stating({ 4: { 1: 'http://a', 2: 'http://c' } })),
  ],
  [
    'column c: its values do not have the maximum',
    () => column('timestamp', [0n], stating({ 9: { 4: zigzag(60_000n) } })),
  ],
])('finds this damage: %s', async (message, file) => {
  const error = await failureOf(file())
  expect(error).toBeInstanceOf(DamagedFileError)
  expect(error.message).toMatch(/^test\.orc: the file is damaged: /)
  expect(error.message).toContain(message)
})

test.each([
  ['a repeated double that Java added once', () => column('double', [2, 2], stating({ 3: { 3: { double: 2 } } }))],
  ['a repeated decimal that Java added once', () => column(price, [200n, 200n], stating({ 6: { 3: '2' } }))],
  ['bounds that a NaN spoiled', () => column('double', [Number.NaN, 1, 5], stating({ 3: { 1: { double: 5 } } }))],
  [
    'a sum of decimals that overflowed',
    () =>
      column({ kind: 'decimal', precision: 18, scale: 0 }, [10n ** 18n - 1n, 5n], stating({ 6: { 3: '1' } }, { 9: 1 })),
  ],
  ['a string bound that is not ASCII', () => column('string', ['🏔'], stating({ 4: { 1: '\ufffd', 2: '\ufffd' } }))],
  ['the zeros of a file without indexes', () => ints(withFields('footer', { 7: [{ 1: 0 }, { 1: 0 }] }))],
  [
    'the bounds of Hive before 0.14',
    () => ints({ edit: { ...stating({ 2: { 2: zigzag(3n) } }).edit, ...withFields('postscript', { 6: 0 }).edit } }),
  ],
])('does not take for damage %s', async (_, file) => {
  expect(await failureOf(file())).toBeUndefined()
})

test("passes on the store's failure, which is not damage", async () => {
  const failure = new Error('connection reset')
  await expect(openOrc('test.orc', { size: 999, read: () => Promise.reject(failure) })).rejects.toBe(failure)
})
