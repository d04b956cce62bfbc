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

function storageHeaders(state = '') {
  const [name, restored] = state.split(' ')
  if (name.endsWith('_ACCESS')) return { 'x-amz-storage-class': 'INTELLIGENT_TIERING', 'x-amz-archive-status': name }
  return {
    ...(name && { 'x-amz-storage-class': name }),
    ...(restored && { 'x-amz-restore': 'ongoing-request="false", expiry-date="Fri, 21 Dec 2035 00:00:00 GMT"' }),
  }
}

function archivedError({ 'x-amz-storage-class': name, 'x-amz-archive-status': tier }) {
  const message = tag('Message', "The operation is not valid for the object's storage class")
  const where = tag('StorageClass', name) + (tier ? tag('AccessTier', tier) : '')
  return tag('Error', tag('Code', 'InvalidObjectState') + message + where)
}

export async function startFakeS3(store) {
  const parts: Buffer[] = []
  /** By location: the storage class, or an archive tier of Intelligent-Tiering, and " restored" after a restore. */
  const classes = new Map<string, string>()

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
      const stored = storageHeaders(classes.get(location))
      if (call.method === 'GET' && /^(GLACIER|DEEP_ARCHIVE|\w+_ACCESS)$/.test(classes.get(location)))
        return call.reply(403, archivedError(stored))
      const [, first = 0, last = Number.POSITIVE_INFINITY] = /(\d+)-(\d+)/.exec(call.headers.range ?? '') ?? []
      const body = Buffer.from((await store.read(location)).subarray(Number(first), Number(last) + 1))
      return call.reply(call.headers.range ? 206 : 200, body, { 'content-length': String(body.length), ...stored })
    }
    call.reply(200, call.method === 'POST' ? '<Result/>' : '', { etag: 'etag' })
  }

  const server = await startFaultServer()
  onTestFinished(server.stop)
  return Object.assign(server, { serve, classes, handle: serve })
}
