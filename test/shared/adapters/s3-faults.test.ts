// Scripted replies, for what a real store does only rarely. The ordinary paths run against MinIO.
import { createHash } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'
import { afterEach, beforeEach, expect, it } from 'vitest'
import { RejectedWriteError } from '../../../shared/adapters/rejected-write.ts'
import { S3Store } from '../../../shared/adapters/s3/s3-store.ts'
import { MissingFileError, UnsupportedError } from '../../../shared/base/errors.ts'
import { bytesOf, textOf } from './contract/support.ts'
import { closedEndpoint, type FaultServer, s3Failure, startFaultServer } from './fault-server.ts'

const FILE = 's3://bucket/file'
const PART = new Uint8Array(8 * 2 ** 20)
let server: FaultServer
let store: S3Store

beforeEach(async () => {
  server = await startFaultServer()
  store = new S3Store({ endpoint: server.endpoint })
})
afterEach(() => server.stop())

/** The last reply is repeated. */
function script(...replies) {
  server.handle = (call) => (replies.length > 1 ? replies.shift() : replies[0])(call)
}
const ok = (body?, headers?) => (call) => call.reply(200, body, headers)
const cutShort = (call) => call.response.writeHead(200, { 'content-length': 10 }).write('01234', () => call.reset())
const uploadCreated = ok('<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>')
const partStored = ok('', { etag: '"e"' })

it('fetches a body again that was cut short, and never returns part of one', async () => {
  script(cutShort, ok('0123456789'), cutShort)
  expect(textOf(await store.read(FILE))).toBe('0123456789')
  await expect(store.read(FILE)).rejects.toThrow(`${FILE}: cannot read: the download keeps breaking off`)
})

it('cuts the range itself where a store sends the whole file', async () => {
  script(ok('0123456789'))
  expect(textOf(await store.readRange(FILE, 2, 3))).toBe('234')
})

it('repeats a conditional put that met another', async () => {
  const conflict = s3Failure(409, 'ConditionalRequestConflict')
  script(conflict, ok(), conflict, s3Failure(412, 'PreconditionFailed'), s3Failure(501, 'NotImplemented'))
  expect(await store.writeIfAbsent(FILE, bytesOf('a'))).toBe('written')
  expect(await store.writeIfAbsent(FILE, bytesOf('a'))).toBe('exists')
  await expect(store.writeIfAbsent(FILE, bytesOf('a'))).rejects.toBeInstanceOf(UnsupportedError)
  expect(server.calls.map(({ headers }) => headers['if-none-match'])).toEqual(Array(5).fill('*'))
})

it('calls a put rejected only if no attempt went unanswered', async () => {
  script(s3Failure(403, 'AccessDenied'), (call) => call.reset(), s3Failure(403, 'AccessDenied'))
  await expect(store.writeIfAbsent(FILE, bytesOf('a'))).rejects.toBeInstanceOf(RejectedWriteError)
  await expect(store.writeIfAbsent(FILE, bytesOf('a'))).rejects.not.toBeInstanceOf(RejectedWriteError)
})

it('stops a conditional put when its signal aborts', async () => {
  const controller = new AbortController()
  script(() => controller.abort())
  await expect(store.writeIfAbsent(FILE, bytesOf('a'), controller.signal)).rejects.toThrow(FILE)
  expect(server.calls).toHaveLength(1)
})

it('holds a writer back while four parts are in flight', async () => {
  const held = []
  script(uploadCreated, (call) => held.push(call))
  const writer = store.openWriter(FILE)
  const writing = writer.write(Array(6).fill(PART))
  await expect.poll(() => held.length, { timeout: 30_000 }).toBe(4)
  expect(await Promise.race([writing, setTimeout(100, 'waiting')])).toBe('waiting')
  expect(held).toHaveLength(4)
  script(partStored)
  held.forEach(partStored)
  await writing
  await writer.abort()
  expect(server.calls.at(-1).method).toBe('DELETE')
})

it('aborts the upload when a part is refused', async () => {
  script(uploadCreated, s3Failure(403, 'AccessDenied'), partStored)
  await expect(store.write(FILE, Buffer.concat([PART, bytesOf('a')]))).rejects.toThrow('allow s3:PutObject')
  expect(server.calls.map(({ method }) => method)).toEqual(['POST', 'PUT', 'PUT', 'DELETE'])
})

it('accepts an upload whose completion was not answered', async () => {
  const stored = ok('', { 'content-length': PART.length + 1 })
  script(uploadCreated, partStored, partStored, (call) => call.reset(), s3Failure(404, 'NoSuchUpload'), stored)
  await store.write(FILE, Buffer.concat([PART, bytesOf('a')]))
  expect(server.calls.at(-1).method).toBe('HEAD')
})

it('deletes in batches, repeats the keys that failed in passing and reports the others', async () => {
  const codes = { k7: 'AccessDenied', k8: 'InternalError' }
  const keysOf = (call) => [...String(call.body).matchAll(/<Key>(.*?)<\/Key>/g)].map((match) => match[1])
  script((call) => {
    const failed = keysOf(call).length > 1 ? keysOf(call).filter((key) => codes[key]) : []
    const errors = failed.map((key) => `<Error><Key>${key}</Key><Code>${codes[key]}</Code></Error>`)
    call.reply(200, `<DeleteResult>${errors.join('')}</DeleteResult>`)
  })
  const failures = await store.delete(Array.from({ length: 1500 }, (_, index) => `s3a://bucket/k${index}`))
  expect(failures).toEqual([{ location: 's3a://bucket/k7', reason: expect.stringContaining('s3:DeleteObject') }])
  expect(server.calls.map((call) => keysOf(call).length).sort((a, b) => a - b)).toEqual([1, 500, 1000])
  const [{ headers, body }] = server.calls
  expect(headers['content-md5']).toBe(createHash('md5').update(body).digest('base64'))
})

it.each([
  [403, 'InvalidAccessKeyId', 'does not accept the credentials'],
  [400, 'ExpiredToken', 'the AWS credentials have expired'],
  [403, 'AccessDenied', 'allow s3:GetObject and s3:ListBucket'],
  [404, 'NoSuchBucket', 'the bucket does not exist'],
])('explains %i %s in one line', async (status, code, advice) => {
  script(s3Failure(status, code))
  const error = await store.read(FILE).catch((thrown) => thrown)
  expect(error).not.toBeInstanceOf(MissingFileError)
  expect(error.message).toMatch(new RegExp(`^${FILE}: cannot read: .*${advice}.*$`))
})

it('names an endpoint that cannot be reached', async () => {
  const endpoint = await closedEndpoint()
  await expect(new S3Store({ endpoint }).read(FILE)).rejects.toThrow(`cannot reach S3 at ${new URL(endpoint).host}`)
})
