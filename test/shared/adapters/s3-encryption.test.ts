// Buckets whose policy denies a write unless it has the right encryption headers.
import { expect, it, vi } from 'vitest'
import { openConnection } from '../../../library/open.ts'
import { PART_BYTES } from '../../../shared/adapters/s3/parts.ts'
import { S3Store } from '../../../shared/adapters/s3/s3-store.ts'
import { UsageError } from '../../../shared/base/errors.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { range, TestTable } from '../../support/test-table.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { bytesOf, collect } from './contract/support.ts'
import { startFakeS3 } from './fake-s3.ts'
import { s3Failure } from './fault-server.ts'
import { FOLDER, keysOf, lentTable } from './lent-table.ts'

vi.mock('../../../shared/adapters/s3/parts.ts', async (real) => ({ ...(await real()), PART_BYTES: 1024 }))

const KEY = 'arn:aws:kms:eu-west-1:111122223333:key/one'
const sseOf = ({ headers }) =>
  ['', '-aws-kms-key-id'].flatMap((suffix) => headers[`x-amz-server-side-encryption${suffix}`] ?? []).join(' ')

/** S3 judges a PUT and the start of an upload by the policy, and takes the headers on no other request. */
function demand(s3, wanted) {
  const { handle } = s3
  s3.handle = (call) => {
    const creates = /[?&]uploads/.test(call.url) || (call.method === 'PUT' && !call.url.includes('partNumber'))
    if (creates) return (sseOf(call) === wanted ? handle : s3Failure(403, 'AccessDenied'))(call)
    return (sseOf(call) ? s3Failure(400, 'InvalidArgument') : handle)(call)
  }
}

async function stream(store, location, length) {
  const writer = store.openWriter(location)
  await writer.write([new Uint8Array(length)])
  await writer.close()
}
const WRITES = [
  (store, folder) => store.write(`${folder}/put`, bytesOf('x')),
  (store, folder) => store.writeIfAbsent(`${folder}/conditional`, bytesOf('x')),
  (store, folder) => stream(store, `${folder}/short`, 1),
  (store, folder) => stream(store, `${folder}/parts`, 2 * PART_BYTES + 1),
]

async function bucketDemanding(wanted, flags) {
  const files = new MemoryStore()
  const s3 = await startFakeS3(files)
  demand(s3, wanted)
  return { files, store: (await openConnection({ endpoint: s3.endpoint, ...flags })).store }
}

it.each([
  ['AES256', { sseType: 's3' }],
  ['AES256', { sseType: 'AES256' }],
  ['aws:kms', { sseType: 'KMS' }],
  [`aws:kms ${KEY}`, { sseType: 'kms', sseKey: KEY }],
  [`aws:kms:dsse ${KEY}`, { sseType: 'dsse-kms', sseKey: KEY }],
  ['', { sseType: 'none' }],
  ['', {}],
])('every kind of write asks for "%s" with %j', async (wanted, flags) => {
  const { files, store } = await bucketDemanding(wanted, flags)
  for (const write of WRITES) await write(store, 's3a://lake/t')
  expect(await store.read('s3://lake/t/parts')).toHaveLength(2 * PART_BYTES + 1)
  expect(await collect(files.list('s3://lake'))).toHaveLength(WRITES.length)
})

it.each([
  [{}, /demands an encryption header, set --sse-type/],
  [{ sseType: 's3' }, /asked for AES256, so check/],
  [{ sseType: 'kms', sseKey: 'one' }, /asked for aws:kms with the key one, .*its ARN.*kms:GenerateDataKey/],
])('a denied write says that the cause may be the header (%j)', async (flags, advice) => {
  const { store } = await bucketDemanding(`aws:kms ${KEY}`, flags)
  for (const write of WRITES) await expect(write(store, 's3://lake/t')).rejects.toThrow(advice)
})

it.each([
  [{ sseType: 'aes' }, '--sse-type is "aes", but it takes s3, kms, dsse-kms or none'],
  [{ sseType: 'custom', sseKey: 'secret' }, 'SSE-C'],
  [{ sseKey: KEY }, 'needs --sse-type kms'],
  [{ sseType: 's3', sseKey: KEY }, 'needs --sse-type kms'],
  [{ sseType: 'kms', sseKey: '' }, '--sse-key is empty'],
])('refuses %j', async (flags, words) => {
  const refusal = await openConnection(flags).catch((error) => error)
  expect([refusal instanceof UsageError, refusal.message]).toEqual([true, expect.stringContaining(words)])
})

it('takes the encryption of the longest folder that holds the file', async () => {
  const s3 = await startFakeS3(new MemoryStore())
  const encryption = { 's3://lake': { type: 's3' }, 's3a://lake/finance/': { type: 'kms', key: KEY } }
  const store = new S3Store({ endpoint: s3.endpoint, encryption })
  for (const key of ['lake/finance/a', 'lake/finance-old/a', 'lake-2/a']) await store.write(`s3://${key}`, bytesOf('x'))
  expect(s3.calls.map(sseOf)).toEqual([`aws:kms ${KEY}`, 'AES256', ''])
})

it.each([
  ['keys', keysOf('lent')],
  ['signer', { 's3.remote-signing-enabled': 'true' }],
  ['endpoint alone', {}],
])("encrypts as a REST catalog says, with its %s, unless the user's setting says otherwise", async (_, config) => {
  const world = await lentTable({ ...config, 's3.sse.type': 'kms', 's3.sse.key': KEY })
  world.keysAllowed = ['lent', 'test']
  const open = world.s3.handle
  demand(world.s3, `aws:kms ${KEY}`)
  const ports = await world.connect()
  for (const write of WRITES) await write(ports.store, FOLDER)
  await compact(new TestTable(ports, 'db.t'), { flags: { 'min-input-files': 2 } })
  expect([await world.table.ids(), (await world.table.dataFiles()).length]).toEqual([range(0, 9), 1])

  world.s3.handle = open
  const own = await world.connect({}, { encryption: { 's3://lake': { type: 's3' } } })
  await own.store.write(`${FOLDER}/own`, bytesOf('x'))
  expect(sseOf(world.s3.calls.at(-1))).toBe('AES256')
})

it('writes nothing where the catalog wants a key of the customer, and does not quote it', async () => {
  const world = await lentTable({ ...keysOf('lent'), 's3.sse.type': 'custom', 's3.sse.key': 'hunter4' })
  const { store } = await world.connect()
  for (const write of WRITES) await expect(write(store, FOLDER)).rejects.toThrow(/^(?!.*hunter4).*SSE-C/)
  expect(world.s3.calls).toEqual([])
})
