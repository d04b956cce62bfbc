// As much of S3 as firn uses, over another store, with the bucket in the path. Interop tests use MinIO instead.
import { onTestFinished } from 'vitest'
import { collect } from './contract/support.ts'
import { type Call, s3Failure, startFaultServer } from './fault-server.ts'

const tag = (name, content) => `<${name}>${content}</${name}>`

async function listing(store, bucket: string, query: URLSearchParams): Promise<string> {
  const [folder, keyOf] = [`${bucket}/${query.get('prefix')}`, (location) => location.slice(bucket.length + 1)]
  if (query.has('delimiter')) {
    const folders = await collect(store.listFolders(folder))
    return folders.map((child) => tag('CommonPrefixes', tag('Prefix', `${keyOf(child)}/`))).join('')
  }
  const files = await collect(store.list(folder, { startAfter: `${bucket}/${query.get('start-after') ?? ''}` }))
  const fieldsOf = ({ location, size, modifiedMs }) =>
    tag('Key', keyOf(location)) + tag('Size', size) + tag('LastModified', new Date(modifiedMs).toISOString())
  return files.map((file) => tag('Contents', fieldsOf(file))).join('')
}

export async function startFakeS3(store) {
  const parts: Buffer[] = []

  async function serve(call: Call) {
    const [path, search] = call.url.split('?')
    const query = new URLSearchParams(search)
    const [bucket, location] = [`s3://${path.split('/')[1]}`, `s3:/${decodeURIComponent(path)}`]
    if (query.has('list-type')) return call.reply(200, tag('ListBucketResult', await listing(store, bucket, query)))
    if (query.has('uploads')) return call.reply(200, tag('InitiateMultipartUploadResult', tag('UploadId', 'a+b/c')))
    if (query.has('partNumber')) parts[Number(query.get('partNumber')) - 1] = call.body
    else if (query.has('delete'))
      await store.delete([...String(call.body).matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => `${bucket}/${key}`))
    else if (call.method === 'POST') await store.write(location, Buffer.concat(parts.splice(0)))
    else if (call.method === 'PUT') await store.write(location, call.body)
    else if (call.method === 'DELETE') await store.delete([location])
    else {
      if (!(await store.stat(location))) return s3Failure(404, 'NoSuchKey')(call)
      const [, first = 0, last = Number.POSITIVE_INFINITY] = /(\d+)-(\d+)/.exec(call.headers.range ?? '') ?? []
      const body = Buffer.from((await store.read(location)).subarray(Number(first), Number(last) + 1))
      return call.reply(call.headers.range ? 206 : 200, body, { 'content-length': String(body.length) })
    }
    call.reply(200, call.method === 'POST' ? '<Result/>' : '', { etag: 'etag' })
  }

  const server = await startFaultServer()
  onTestFinished(server.stop)
  return Object.assign(server, { serve, handle: serve })
}
