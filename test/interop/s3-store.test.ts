import { createHash, randomBytes, randomUUID } from 'node:crypto'
import { ListMultipartUploadsCommand, PutObjectCommand } from '@aws-sdk/client-s3'
import pMap from 'p-map'
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { HadoopCatalog } from '../../shared/adapters/hadoop/hadoop-catalog.ts'
import { openStore } from '../../shared/adapters/open.ts'
import { systemClock } from '../../shared/base/clock.ts'
import type { ObjectStore } from '../../shared/base/object-store.ts'
import { storeContract } from '../shared/adapters/contract/store-contract.ts'
import { bytesOf, collect, commitOnce, firstMetadata, namesIn, writersOf } from '../shared/adapters/contract/support.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { startMinio } from './support/index.ts'

let minio: Awaited<ReturnType<typeof startMinio>>
let store: ObjectStore
const newRoot = () => `s3a://firn/${randomUUID()}`

beforeAll(async () => {
  minio = await startMinio()
  await minio.createBucket('firn')
  store = openStore({ endpoint: minio.endpoint })
})
afterAll(() => minio?.stop())
afterEach(() => {
  vi.unstubAllEnvs()
})

describe('the S3 store on MinIO, with a signer that signs everything', () => {
  /** The SDK's own signer stands in for a catalog's. It sees only what one would. */
  async function signer({ method, uri, headers, body }) {
    const url = new URL(uri)
    const payload = body ? createHash('sha256').update(body).digest('hex') : 'UNSIGNED-PAYLOAD'
    const given = Object.entries(headers).map(([name, [value]]) => [name, value])
    const signed = await (await minio.s3.config.signer()).sign({
      method,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: { ...Object.fromEntries(given), host: url.host, 'x-amz-content-sha256': payload },
    })
    return { uri, headers: signed.headers, isReusable: true }
  }
  storeContract(() => ({ store: openStore({ endpoint: minio.endpoint, signer }), root: newRoot() }))
})

describe('the S3 store on MinIO', () => {
  storeContract(() => ({ store, root: newRoot() }))

  it('lists and deletes past the 1,000 keys of one request', async () => {
    const root = newRoot()
    const locations = Array.from({ length: 1100 }, (_, index) => `${root}/${1000 + index}`)
    await pMap(locations, (location) => store.write(location, bytesOf('x')), { concurrency: 16 })
    expect((await collect(store.list(root))).map(({ location }) => location)).toEqual(locations)
    expect(await store.delete(locations)).toEqual([])
    expect(await namesIn(store, root)).toEqual([])
  })

  it("passes over Hadoop's folder markers", async () => {
    await minio.s3.send(new PutObjectCommand({ Bucket: 'firn', Key: 'marked/empty/', Body: new Uint8Array() }))
    await store.write('s3://firn/marked/file', bytesOf('x'))
    expect(await namesIn(store, 's3://firn/marked')).toEqual(['file'])
  })

  it('stores a stream of several parts, whose memory is reused', async () => {
    const chunk = randomBytes(50 * 2 ** 20 + 1)
    const written = createHash('md5')
    const writer = store.openWriter('s3://firn/in parts')
    for (let i = 0; i < 5; i++) {
      written.update(chunk.fill(i, 0, 1000))
      await writer.write([chunk])
    }
    await writer.close()
    const stored = await store.read('s3://firn/in parts', undefined, 5 * chunk.length)
    expect(createHash('md5').update(stored).digest('hex')).toBe(written.digest('hex'))
  })

  it('leaves no parts behind when a stream is given up', async () => {
    const uploads = async () =>
      (await minio.s3.send(new ListMultipartUploadsCommand({ Bucket: 'firn', Prefix: 'given-up' }))).Uploads ?? []
    const writer = store.openWriter('s3://firn/given-up')
    await writer.write([new Uint8Array(65 * 2 ** 20)])
    expect(await uploads()).toHaveLength(1)
    await writer.abort()
    expect(await uploads()).toEqual([])
  })

  it('says what to change for a missing bucket and for wrong credentials', async () => {
    await expect(store.read('s3://absent/file')).rejects.toThrow('the bucket does not exist')
    await expect(collect(store.list('s3://absent'))).rejects.toThrow('the bucket does not exist')
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'mistyped')
    const reading = openStore({ endpoint: minio.endpoint }).read('s3://firn/file')
    await expect(reading).rejects.toThrow('S3 does not accept the credentials')
  })

  it('recognises a commit whose put was repeated after a lost reply', async () => {
    const proxy = await startFaultServer(minio.endpoint)
    onTestFinished(proxy.stop)
    const table = newRoot()
    await store.write(`${table}/metadata/v1.metadata.json`, bytesOf(firstMetadata(table)))
    const ports = { store: openStore({ endpoint: proxy.endpoint }), clock: systemClock }
    const catalog = new HadoopCatalog({ soleWriter: true }, ports)
    const isConditional = (call) => call.headers['if-none-match'] === '*'
    proxy.strike(isConditional, (call) => call.deliver().then(call.reset))
    expect(await commitOnce(catalog, table, 'ours')).toMatchObject({ kind: 'landed' })
    expect(proxy.calls.filter(isConditional).length).toBeGreaterThan(1)
    expect(await writersOf(catalog, table)).toEqual(['ours'])
  })
})
