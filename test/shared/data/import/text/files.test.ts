import { randomBytes } from 'node:crypto'
import { setImmediate } from 'node:timers/promises'
import { deflateSync, gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { textFormatOf } from '../../../../../shared/data/import/text/reader.ts'
import { parquetSchema } from '../../../../../shared/data/parquet-layout.ts'
import { mergeParquet } from '../../../../../shared/parquet/merge.ts'
import { csv, imported, json, setUp } from './support.ts'

const schema = 'id int, name string'
const MIB = 2 ** 20
const randomRows = (count, bytes) =>
  Array.from({ length: count }, (_, i) => [`${i}`, `é${randomBytes(bytes).toString('base64')}`])
const textOf = (rows) => `${rows.join('\n')}\n`

test('gzip is read whatever the name, with members that end in mid-character', async () => {
  const bytes = Buffer.from('1,é\n2,b\n')
  const members = Buffer.concat([gzipSync(bytes.subarray(0, 3)), gzipSync(''), gzipSync(bytes.subarray(3))])
  expect((await csv([members, '3,c'], schema)).flat()).toEqual([...'1é2b3c'])
  expect(await json(deflateSync('{"id":1}'), schema, { suffix: '.deflate' })).toEqual([['1', null]])
})

test('files of several requests give their rows in order, in files of the target size', async () => {
  const rows = randomRows(4500, 1000)
  const files = [gzipSync(textOf(rows), { level: 1 }), textOf(rows)].map((each) => Buffer.from(each))
  const found = await imported('csv', files, { schema, fileBytes: 2 * MIB })
  expect(textOf(found.rows) === textOf([...rows, ...rows])).toBe(true)
  expect(found.bytes).toBe(files[0].length + files[1].length)
  for (const { size } of found.outputs.slice(0, -1)) expect(Math.abs(size / (2 * MIB) - 1)).toBeLessThan(0.2)
  expect(found.outputs.length).toBeGreaterThan(3)
})

const zipped = gzipSync('1,a\n'.repeat(1000))
test.each([
  ['its compressed data is cut off', zipped.subarray(0, -3)],
  ['incorrect data check', Buffer.concat([zipped.subarray(0, -8), Buffer.alloc(4), zipped.subarray(-4)])],
  ['its compressed data cannot be read', Buffer.concat([zipped, Buffer.from('2,b\n')])],
  ['other bytes follow', Buffer.concat([zipped, Buffer.alloc(4), zipped])],
  ['compressed with Zstandard', Buffer.from('28b52ffd0000', 'hex')],
  ['compressed with Snappy', 'x', '.snappy'],
  ['not UTF-8', Buffer.from('1,é\n', 'latin1')],
  ['not UTF-8', Buffer.from('\ufeff1,a\n', 'utf16le')],
  ['not UTF-8', Buffer.from('1,é').subarray(0, -1)],
])('a file is refused: %s', async (message, bytes, suffix = '') => {
  const error = await csv(bytes, schema, { suffix }).catch((error) => error)
  expect(error).toMatchObject({ location: `/in/0.csv${suffix}`, message: expect.stringContaining(message) })
})

test.each([
  ['1,a\n2,"b\n', '3,c\n', 'line 2: a quote is not closed within'],
  ['1,a\n2,', 'b', 'line 2 is longer than'],
])('an endless record stops the reading early: %j', async (start, filler, message) => {
  const { store, files, target, reader, sink } = await setUp('csv', start, { schema })
  let fetched = 0
  store.readRange = async (_, offset, length) => {
    fetched += length
    return Buffer.alloc(length, filler).fill(start, 0, offset === 0 ? start.length : 0)
  }
  await expect(reader.write([{ ...files[0], size: 2 ** 34 }], target, sink)).rejects.toThrow(message)
  expect(fetched).toBeLessThan(64 * MIB)
})

test.each([-1, 1])('a file whose size is %i from the listed one is refused', async (change) => {
  const { files, target, reader, sink } = await setUp('csv', '1,a\n2,bc', { schema })
  await expect(reader.write([{ ...files[0], size: files[0].size + change }], target, sink)).rejects.toThrow(
    'the file changed',
  )
})

test('tiny files are fetched many at once, but not all', async () => {
  const rows = randomRows(1000, 3)
  const { store, files, target, reader, sink, rows: written } = await setUp('csv', rows.map(String), { schema })
  const readRange = store.readRange.bind(store)
  let [open, most] = [0, 0]
  store.readRange = async (...range) => {
    most = Math.max(most, ++open)
    await setImmediate()
    open--
    return readRange(...range)
  }
  await reader.write(files, target, sink)
  expect(await written()).toEqual(rows)
  expect(most).toBeGreaterThan(16)
  expect(most).toBeLessThan(200)
})

test('a signal stops it', () =>
  expect(csv('1,a', schema, { signal: AbortSignal.abort(new Error('stop')) })).rejects.toThrow('stop'))

test('the page engine gets the same rows, and progress counts each file once', async () => {
  const contents = ['id,name\n', textOf(randomRows(3000, 500)), '7,\n']
  const options = { schema: `${schema}, dt string`, given: { dt: 'x' } }
  const { files, target, reader, sink, seen, rows } = await setUp('csv', contents, options)
  const inputs = await Promise.all(files.map((file) => reader.inputOf(file, target)))
  const onProgress = (bytes) => (seen.bytes += bytes)
  await mergeParquet({ schema: parquetSchema(target.fields), inputs, onProgress }, sink)
  expect(inputs.map(({ rowCount }) => rowCount)).toEqual([0, 3000, 1])
  expect(await imported('csv', contents, options)).toMatchObject({ rows: await rows(), bytes: seen.bytes })
})

test('the format is told from the first bytes', () => {
  const starts = [
    '\ufeff\n {"a":1}',
    gzipSync('{"a":1}\n'.repeat(99)).subarray(0, -10),
    '[{"a"',
    '{a},b',
    '[1],2',
    zipped,
  ]
  expect(starts.map((start) => textFormatOf(Buffer.from(start)))).toEqual(['json', 'json', 'json', 'csv', 'csv', 'csv'])
})
