// A table in a REST catalog, on an S3 server that takes only what the catalog has signed, and the keys that a test names.
import { createHash } from 'node:crypto'
import { onTestFinished, vi } from 'vitest'
import { openPorts } from '../../../shared/adapters/open.ts'
import { RestCatalog } from '../../../shared/adapters/rest/rest-catalog.ts'
import { systemRandom } from '../../../shared/base/random.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { drivenClock } from '../../support/ports.ts'
import { TestTable } from '../../support/test-table.ts'
import { secretOf } from './contract/fixtures.ts'
import { startFakeRest } from './fake-rest.ts'
import { startFakeS3 } from './fake-s3.ts'
import { type Call, s3Failure } from './fault-server.ts'

export const TOKEN = 'hunter2'
export const FOLDER = 's3://lake/db/t'
export const keysOf = (id) => ({ 's3.access-key-id': id, 's3.secret-access-key': 'hunter3' })

/** Returns the key and the region with which a request to S3 was signed. */
export const scopeOf = ({ headers }: Call) => /Credential=(\w+)\/\d+\/([\w-]+)/.exec(headers.authorization)?.slice(1)

/** Covers what S3 insists on: the method, the URL, and every x-amz header. */
function signatureOf(method, url, headers) {
  const amz = Object.entries(headers).filter(([name]) => name.startsWith('x-amz-'))
  return `Remote ${createHash('sha256').update([method, url, amz.sort()].join(' ')).digest('hex')}`
}

/** Answers a call to the signer. `uri` replaces the request's. */
export function signs(call: Call, { uri = undefined, cacheControl = 'no-cache' } = {}) {
  const asked = JSON.parse(String(call.body))
  const headers = { ...asked.headers, 'x-amz-date': ['now'] }
  const Authorization = [signatureOf(asked.method, uri ?? asked.uri, headers)]
  const signed = { uri: uri ?? asked.uri, headers: { ...headers, Authorization, 'Cache-Control': [cacheControl] } }
  call.reply(200, JSON.stringify(signed), { 'cache-control': cacheControl })
}

/** Takes away this process's AWS keys and region, until the test ends. */
export function withoutOwnKeys() {
  for (const name of ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_REGION', 'AWS_PROFILE'])
    vi.stubEnv(name, undefined)
  for (const name of ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE']) vi.stubEnv(name, '/dev/null')
}

export async function lentTable(config = {}, properties = {}) {
  onTestFinished(() => void vi.unstubAllEnvs())
  vi.stubEnv('FIRN_CATALOG_TOKEN', TOKEN)
  const clock = drivenClock(Date.now())
  const files = new MemoryStore(clock)
  const [rest, s3] = await Promise.all([startFakeRest(files), startFakeS3(files)])
  const direct = { store: files, clock, random: systemRandom }
  const catalog = new RestCatalog({ uri: rest.endpoint, secret: secretOf() }, direct)
  const table = await TestTable.create({ ports: { ...direct, catalog }, name: 'db.t', location: FOLDER, properties })
  await table.appendMany(3)
  await files.write(`${FOLDER}/a`, Buffer.from('0123456789'))

  const isSigning = ({ url }) => /sign(\?|$)/.test(url)
  const world = {
    rest,
    s3,
    files,
    clock,
    /** As another engine sees it. */
    table,
    /** What the catalog adds to each load. */
    given: { config: { 's3.endpoint': s3.endpoint, ...config } },
    signer: signs as (call: Call) => unknown,
    keysAllowed: [] as string[],
    signings: () => rest.calls.filter(isSigning).map((call) => ({ ...call, asked: JSON.parse(String(call.body)) })),
    /** Returns firn's ports, once it has loaded the table. */
    async connect(settings = {}, own = {}) {
      const ports = await openPorts({ type: 'rest', uri: rest.endpoint, ...settings }, own, direct)
      await ports.catalog.load('db.t')
      return ports
    },
  }
  rest.calls = []
  rest.accessTo = () => world.given
  rest.handle = (call) => (isSigning(call) ? world.signer(call) : rest.serve(call))
  s3.handle = (call) => {
    const { method, url, headers } = call
    const isSigned = headers.authorization === signatureOf(method, `http://${headers.host}${url}`, headers)
    return isSigned || world.keysAllowed.includes(scopeOf(call)?.[0])
      ? s3.serve(call)
      : s3Failure(403, 'AccessDenied')(call)
  }
  return world
}
