// Stands between the functions and AWS's services, and records what IAM would ask of each request.
import { join } from 'node:path'
import { FileStore } from '../../shared/adapters/files/file-store.ts'
import { type Call, s3Failure, startFaultServer } from '../shared/adapters/fault-server.ts'

export interface Need {
  who: string
  action: string
  /** As the local stack names it: by logical id, or an ARN's last part. */
  resource: string
  /** For a key, the service that uses it. */
  via?: string
  /** The request's other condition keys. */
  context?: Record<string, string | string[]>
  /** This request did not need it, but the same line of code would for a large or a missing file. */
  potential?: boolean
}

const glueTable = (database, table) => ['catalog', `database/${database}`, `table/${database}/${table}`]

/** From AWS's service authorization reference. An operation that is not here fails the test. */
const OPERATIONS = {
  GetItem: ({ TableName }) => ['dynamodb:GetItem', TableName],
  PutItem: ({ TableName }) => ['dynamodb:PutItem', TableName],
  UpdateItem: ({ TableName }) => ['dynamodb:UpdateItem', TableName],
  DeleteItem: ({ TableName }) => ['dynamodb:DeleteItem', TableName],
  Scan: ({ TableName, IndexName }) => ['dynamodb:Scan', IndexName ? `${TableName}/index/${IndexName}` : TableName],
  SendMessageBatch: ({ QueueUrl }) => ['sqs:SendMessage', QueueUrl],
  StartExecution: ({ stateMachineArn }) => ['states:StartExecution', stateMachineArn],
  // Secrets Manager ends an ARN with six characters of its own.
  GetSecretValue: ({ SecretId }) => ['secretsmanager:GetSecretValue', `secret:${SecretId}-??????`],
  GetDatabases: () => ['glue:GetDatabases', 'catalog', 'database/any'],
  GetTables: ({ DatabaseName }) => ['glue:GetTables', ...glueTable(DatabaseName, 'any')],
  GetTable: ({ DatabaseName, Name }) => ['glue:GetTable', ...glueTable(DatabaseName, Name)],
  UpdateTable: ({ DatabaseName, TableInput }) => ['glue:UpdateTable', ...glueTable(DatabaseName, TableInput.Name)],
}

/**
 * Returns what Glue's REST endpoint asks of the callers of a fake one. The actions are from AWS's reference for that
 * endpoint. That it writes the metadata file with the caller's rights is from Snowflake's guide to it.
 */
export function glueRestNeeds(calls: Call[], warehouse: string): Need[] {
  return calls.flatMap(({ method, url, headers }) => {
    const [, who] = /Credential=(\w+)\/\d+\/[\w-]+\/glue\//.exec(headers.authorization)
    if (who === 'local') return []
    const needs = (action, ...resources) => resources.map((resource) => ({ who, action, resource }))
    const [, , , namespaces, database, tables, table] = url.split('?')[0].split('/')
    if (!namespaces) return needs('glue:GetCatalog', 'catalog')
    if (!tables) return needs('glue:GetDatabase', 'catalog', 'database/any')
    if (!table) return needs('glue:GetTables', ...glueTable(database, 'any'))
    if (method === 'POST') {
      const file = `${warehouse.replace('s3://', '')}/${database}/${table}/metadata/00001-a.metadata.json`
      return [...needs('glue:UpdateTable', ...glueTable(database, table)), ...needs('s3:PutObject', file)]
    }
    const keys = headers['x-iceberg-access-delegation'] === 'none' ? [] : needs('lakeformation:GetDataAccess', '*')
    return [...needs('glue:GetTable', ...glueTable(database, table)), ...keys]
  })
}

/** `beforeRequest` is awaited with each request's caller and URL. */
export async function startRelay(folder: string, beforeRequest?: (who: string, url: string) => Promise<void>) {
  const needs: Need[] = []
  const server = await startFaultServer()
  server.handle = async (call) => {
    const [, who, service] = /Credential=(\w+)\/\d+\/[\w-]+\/(\w+)\//.exec(call.headers.authorization)
    const need = (action, resource, potential = false) => void needs.push({ who, action, resource, potential })
    await beforeRequest?.(who, call.url)
    if (service === 's3') return serveS3(call, folder, need)
    const invoked = /\/functions\/(\w+)\/invocations$/.exec(call.url)?.[1]
    const known = invoked
      ? ['lambda:InvokeFunction', invoked]
      : OPERATIONS[call.operation]?.(JSON.parse(String(call.body)))
    const [action, ...resources] = known ?? [`${service}:${call.operation}`, 'unknown']
    for (const resource of resources) need(action, resource)
    const variable = service === 'secretsmanager' ? 'SECRETS_MANAGER' : service.toUpperCase()
    const upstream = process.env[`AWS_ENDPOINT_URL_${variable}`] ?? process.env.AWS_ENDPOINT_URL
    const { host: _, connection: __, ...headers } = call.headers
    const reply = await fetch(new URL(call.url, upstream), { method: 'POST', headers, body: call.body })
    call.reply(reply.status, await reply.text())
  }
  /** The test's own requests are signed as `local`. */
  return { endpoint: server.endpoint, stop: server.stop, needs: () => needs.filter(({ who }) => who !== 'local') }
}

const files = new FileStore()

async function serveS3(call: Call, folder: string, need): Promise<void> {
  const { pathname, searchParams: query } = new URL(call.url, 'http://s3')
  const path = decodeURIComponent(pathname.slice(1))
  const [bucket] = path.split('/')
  const location = join(folder, path)

  if (query.has('list-type')) {
    need('s3:ListBucket', bucket)
    return call.reply(200, await listing(join(folder, bucket), query))
  }
  if (query.has('delete')) {
    const keys = [...String(call.body).matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => `${bucket}/${key}`)
    for (const key of keys) need('s3:DeleteObject', key)
    await files.delete(keys.map((key) => join(folder, key)))
    return call.reply(200, '<DeleteResult/>')
  }
  if (call.method === 'PUT') {
    need('s3:PutObject', path)
    if (!call.headers['if-none-match']) {
      need('s3:AbortMultipartUpload', path, true)
      await files.write(location, call.body)
    } else if ((await files.writeIfAbsent(location, call.body)) === 'exists') {
      return s3Failure(412, 'PreconditionFailed')(call)
    }
    return call.reply(200)
  }
  if (call.method !== 'GET' && call.method !== 'HEAD') {
    need(`s3:${call.method}`, call.url)
    return s3Failure(501, 'NotImplemented')(call)
  }
  const bytes = await files.read(location).catch(() => undefined)
  need('s3:GetObject', path)
  need('s3:ListBucket', bucket, bytes !== undefined)
  if (!bytes) return s3Failure(404, 'NoSuchKey')(call)
  const [, first = 0, last = bytes.length] = /(\d+)-(\d+)/.exec(call.headers.range ?? '') ?? []
  const body = Buffer.from(bytes.subarray(Number(first), Number(last) + 1))
  call.reply(call.headers.range ? 206 : 200, body, { 'content-length': String(body.length) })
}

async function listing(bucket: string, query: URLSearchParams): Promise<string> {
  const folder = join(bucket, query.get('prefix') ?? '')
  const keyOf = (location) => location.slice(bucket.length + 1)
  let items = ''
  if (query.has('delimiter')) {
    for await (const child of files.listFolders(folder)) {
      items += `<CommonPrefixes><Prefix>${keyOf(child)}/</Prefix></CommonPrefixes>`
    }
  } else {
    for await (const { location, size, modifiedMs } of files.list(folder)) {
      if (keyOf(location) <= (query.get('start-after') ?? '')) continue
      const modified = `<LastModified>${new Date(modifiedMs).toISOString()}</LastModified>`
      items += `<Contents><Key>${keyOf(location)}</Key><Size>${size}</Size>${modified}</Contents>`
    }
  }
  return `<ListBucketResult>${items}</ListBucketResult>`
}
