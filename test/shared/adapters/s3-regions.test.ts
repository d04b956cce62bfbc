// A data location may lie in another region than the stack.
import { expect, it } from 'vitest'
import { S3Store } from '../../../shared/adapters/s3/s3-store.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { bytesOf, collect } from './contract/support.ts'
import { startFakeS3 } from './fake-s3.ts'

it("writes, reads, lists and deletes in a bucket that refuses any other region's signature", async () => {
  const s3 = await startFakeS3(new MemoryStore())
  const moved = (call) =>
    call.reply(301, '<Error><Code>PermanentRedirect</Code></Error>', { 'x-amz-bucket-region': 'eu-west-1' })
  s3.handle = (call) => (call.headers.authorization.includes('/eu-west-1/s3/') ? s3.serve : moved)(call)
  const store = new S3Store({ endpoint: s3.endpoint, region: 'us-east-1' })
  const location = 's3://far/data/a'

  const writer = store.openWriter(location)
  await writer.write([bytesOf('rows')])
  await writer.close()
  expect(await store.stat(location)).toMatchObject({ size: 4 })
  expect(Buffer.from(await store.readRange(location, 1, 2)).toString()).toBe('ow')
  expect(await collect(store.list('s3://far/data'))).toMatchObject([{ location }])
  expect(await store.delete([location])).toEqual([])
  expect(await store.stat(location)).toBeUndefined()
  expect(s3.calls[0].headers.authorization).toContain('/us-east-1/s3/')
})
