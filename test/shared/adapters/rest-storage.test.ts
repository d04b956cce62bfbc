// What a REST catalog says about a table's store, and what its servers were found to do with commits.
import { describe, expect, it, vi } from 'vitest'
import { MissingFileError } from '../../../shared/base/errors.ts'
import { expireSnapshots } from '../../../shared/maintenance/expiry/expire.ts'
import { rewriteManifests } from '../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { createTag } from '../../../shared/maintenance/tags/tags.ts'
import { range, rowsWith } from '../../support/test-table.ts'
import { compact, prepare } from '../maintenance/compaction/steps.ts'
import { isRestCommit } from './contract/fixtures.ts'
import { bytesOf, registerEmpty, textOf } from './contract/support.ts'
import { restFailure } from './fake-rest.ts'
import { startFakeS3 } from './fake-s3.ts'
import { FOLDER, keysOf, lentTable, scopeOf, withoutOwnKeys } from './lent-table.ts'

const FILE = `${FOLDER}/a`
const allowing = (world, ...keys) => Object.assign(world, { keysAllowed: keys })

/** Reads a file, and returns the key and the region that did it. */
async function scopeFor({ s3 }, { store }, location = FILE) {
  await store.read(location)
  return scopeOf(s3.calls.at(-1))
}

describe('the settings', () => {
  it("are the defaults, the user's, the overrides, the table's and the credential's, each over the one before", async () => {
    const world = allowing(await lentTable(), 'test')
    const regionWith = async (settings = {}) => (await scopeFor(world, await world.connect(settings)))[1]
    const user = { region: 'user-1' }
    world.rest.defaults = { 'client.region': 'default-1' }
    expect([await regionWith(), await regionWith(user)]).toEqual(['default-1', 'user-1'])
    world.rest.overrides = { 'client.region': null }
    expect(await regionWith()).toBe('us-east-1')
    world.rest.overrides = { 'client.region': 'override-1' }
    expect(await regionWith(user)).toBe('override-1')
    world.given.config['s3.region'] = 'table-1'
    expect(await regionWith(user)).toBe('table-1')
    world.given['storage-credentials'] = [{ prefix: 's3a://lake/db', config: { 'client.region': 'credential-1' } }]
    expect(await regionWith(user)).toBe('credential-1')
  })

  it("take the user's endpoint before the catalog's, and the catalog's region without one", async () => {
    const world = allowing(await lentTable({ 's3.endpoint': 'http://127.0.0.1:9' }), 'test')
    expect(await scopeFor(world, await world.connect({}, { endpoint: world.s3.endpoint }))).toEqual([
      'test',
      'us-east-1',
    ])
    vi.stubEnv('AWS_ENDPOINT_URL', world.s3.endpoint)
    world.given = { config: { 'client.region': 'eu-west-3' } }
    expect(await scopeFor(world, await world.connect())).toEqual(['test', 'eu-west-3'])
    world.given = {}
    expect(await scopeFor(world, await world.connect())).toEqual(['test', 'us-east-1'])
  })

  it.each(['write.object-storage.path', 'write.folder-storage.path'])('apply to %s, also on oss://', async (name) => {
    vi.stubEnv('AWS_ENDPOINT_URL', undefined)
    const world = allowing(await lentTable(keysOf('lent'), { [name]: 'oss://far/t' }), 'lent')
    await (await world.connect()).store.write('oss://far/t/new', bytesOf('x'))
    expect(textOf(await world.files.read('s3://far/t/new'))).toBe('x')
  })

  it('are asked for in the older way where the server knows no signing, and as the user says', async () => {
    const { rest, connect } = await lentTable()
    const askedOf = ({ headers }) => headers['x-iceberg-access-delegation'] ?? []
    rest.handle = (call) => (askedOf(call).includes(',') ? restFailure(400, 'Illegal')(call) : rest.serve(call))
    await (await connect()).catalog.load('db.t')
    await connect({ headers: { 'X-Iceberg-Access-Delegation': 'remote-signing' } })
    const [both, keys] = ['vended-credentials,remote-signing', 'vended-credentials']
    expect(rest.calls.flatMap(askedOf)).toEqual([both, keys, keys, 'remote-signing', 'remote-signing'])
  })

  it('stay with the table being worked on, when another that shares its folder is only looked at', async () => {
    const properties = { 'write.data.path': 's3://lake/shared' }
    const world = allowing(await lentTable({}, properties), 't', 'u')
    await registerEmpty(world.table.ports, 'db.u', { properties })
    await world.files.write('s3://lake/shared/a', bytesOf('x'))
    world.rest.accessTo = (name) => ({ config: { ...world.given.config, ...keysOf(name) } })
    const ports = await world.connect()
    await ports.catalog.load('db.u', { headOnly: true })
    expect((await scopeFor(world, ports, 's3://lake/shared/a'))[0]).toBe('t')
  })

  it('are blamed when S3 turns their keys down', async () => {
    const { store } = await (await lentTable(keysOf('lent'))).connect()
    await expect(store.read(FILE)).rejects.toThrow(/does not accept the access that the catalog gave(?!.*hunter)/)
  })
})

describe("a file outside the table's folders", () => {
  it.each(['s3://lake/imported/a', 's3://imports/a'])("is read with the table's access: %s", async (location) => {
    withoutOwnKeys()
    const world = allowing(await lentTable(keysOf('lent')), 'lent')
    await world.files.write(location, bytesOf('x'))
    const ports = await world.connect()
    expect((await scopeFor(world, ports, location))[0]).toBe('lent')
    await expect(ports.store.read(`${location}2`)).rejects.toBeInstanceOf(MissingFileError)
    expect(await ports.store.delete([location])).toMatchObject([{ reason: expect.stringContaining('no usable AWS') }])
  })

  it("is read with the user's keys where the table's do not reach, and is not absent on the word of another server", async () => {
    const world = await lentTable(keysOf('lent'))
    const own = await startFakeS3(world.files)
    vi.stubEnv('AWS_ENDPOINT_URL', own.endpoint)
    await world.files.write('s3://lake/imported/a', bytesOf('x'))
    const { store } = await world.connect()
    await expect(store.stat('s3://lake/imported/b')).rejects.toThrow(/catalog gave.*With your own access: .*not exist/)
    expect(textOf(await store.read('s3://lake/imported/a'))).toBe('x')
  })
})

describe('the endpoint that renews keys', () => {
  async function renewing(config) {
    const world = allowing(
      await lentTable({ 'client.refresh-credentials-endpoint': 'v1/keys', ...config }),
      'loaded',
      'new',
    )
    const { rest } = world
    world.renew = (call) =>
      call.reply(200, JSON.stringify({ 'storage-credentials': [{ prefix: FOLDER, config: keysOf('new') }] }))
    rest.handle = (call) => (call.url === '/v1/keys' ? world.renew(call) : rest.serve(call))
    const ports = await world.connect()
    rest.calls = []
    return Object.assign(world, { key: async () => (await scopeFor(world, ports))[0] })
  }

  it.each([keysOf('loaded'), {}])(
    'is asked in the place of a load, at once if that gave no keys (%#)',
    async (keys) => {
      const { key, clock, rest } = await renewing(keys)
      if ('s3.access-key-id' in keys) clock.advance(6 * 60_000)
      expect([await key(), await key()]).toEqual(['new', 'new'])
      expect(rest.calls).toMatchObject([{ url: '/v1/keys', headers: { authorization: 'Bearer hunter2' } }])
    },
  )

  it.each(['fails', 'is turned off'])('gives way to a load if it %s', async (trouble) => {
    const world = await renewing({
      ...keysOf('old'),
      'client.refresh-credentials-enabled': String(trouble === 'fails'),
    })
    if (trouble === 'fails') world.renew = restFailure(404, 'NotFound')
    Object.assign(world.given.config, keysOf('loaded'))
    world.clock.advance(6 * 60_000)
    expect(await world.key()).toBe('loaded')
  })
})

describe('a catalog like Nessie, which shows one snapshot', () => {
  async function nessie() {
    const world = allowing(await lentTable({}, { 'gc.enabled': 'true', 'nessie.commit.id': 'c0ffee' }), 'test')
    const { rest } = world
    rest.overrides = { 'nessie.is-nessie-catalog': 'true' }
    rest.accessTo = (name) => {
      const { metadata } = rest.namespaces.get('db').get(name)
      const { 'parent-snapshot-id': _, ...head } = metadata.snapshots.at(-1)
      return { ...world.given, metadata: { ...metadata, snapshots: [head], 'snapshot-log': [], 'metadata-log': [] } }
    }
    return { ...world, ports: await world.connect() }
  }

  it('has no file deleted and no tag made, whatever gc.enabled says', async () => {
    const { ports, rest } = await nessie()
    const request = { table: 'db.t', overrides: { 'firn.expiry.older-than': '1ms' } }
    for (const job of [expireSnapshots, removeOrphans])
      await expect(job(ports, request)).rejects.toThrow("use Nessie's GC")
    await expect(createTag(ports, { table: 'db.t', name: 'good' })).rejects.toThrow('keeps no Iceberg tags')
    expect(rest.calls.filter(isRestCommit)).toEqual([])
  })

  it('keeps the files of a commit that was sent twice, and that a writer has hidden', async () => {
    const { ports, rest, table } = await nessie()
    rest.handle = async (call) => {
      if (!isRestCommit(call)) return rest.serve(call)
      rest.handle = rest.serve
      await rest.serve({ ...call, reply() {} })
      await table.append(rowsWith([9]))
      return rest.serve(call)
    }
    expect(await compact(table, { ports, rewriteAll: true })).toMatchObject({ outcome: 'unknown' })
    expect(await table.ids()).toEqual(range(0, 10))
  })

  it("still shows a streaming writer's checkpoint after each rewrite", async () => {
    const { ports, table } = await nessie()
    const summary = { 'flink.job-id': 'j', 'flink.max-committed-checkpoint-id': '7', 'kafka.connect.offsets.a.b': '{}' }
    await table.rewrite({ add: [await table.dataFile(rowsWith([9]))], operation: 'append', summary })
    await rewriteManifests(ports, { table: 'db.t', rewriteAll: true })
    await compact(table, { ports, rewriteAll: true })
    expect((await table.snapshot()).summary).toMatchObject({
      ...summary,
      operation: 'replace',
      'added-data-files': '1',
    })
  })

  it('takes a compaction after appends that it no longer shows', async () => {
    const { ports, table } = await nessie()
    const prepared = await prepare(table, { rewriteAll: true })
    await table.appendMany(2, { from: 9 })
    expect(await prepared.commit(ports)).toMatchObject({ outcome: 'committed' })
    expect(await table.ids()).toEqual(range(0, 15))
  })
})

it('does not report a tag that the catalog has passed over', async () => {
  const { rest, connect } = allowing(await lentTable(), 'test')
  const nothing = '{"requirements": [], "updates": []}'
  rest.handle = (call) => rest.serve(isRestCommit(call) ? { ...call, body: nothing } : call)
  await expect(createTag(await connect(), { table: 'db.t', name: 'good' })).rejects.toThrow('did not keep good')
})

it("maintains a table in a store that takes only Iceberg's own file names, as SeaweedFS's table buckets", async () => {
  const { s3, connect, table, clock } = await lentTable()
  const ICEBERGS = /\/(data\/.*\.parquet|metadata\/(snap-\d+-\d+-[\da-f-]{36}|[\da-f-]{36}-m\d+)\.avro)(\?|$)/
  const denial = '<Error><Code>AccessDenied</Code></Error>'
  let server = 'AmazonS3'
  s3.handle = (call) =>
    call.method === 'PUT' && !ICEBERGS.test(call.url) ? call.reply(403, denial, { server }) : s3.serve(call)
  const ports = await connect()
  expect(await rewriteManifests(ports, { table: 'db.t', rewriteAll: true })).toMatchObject({ outcome: 'committed' })
  expect(await compact(table, { ports, rewriteAll: true })).toMatchObject({ outcome: 'committed' })
  clock.advance(60_000)
  const expire = () => expireSnapshots(ports, { table: 'db.t', overrides: { 'firn.expiry.older-than': '1ms' } })
  await expect(expire()).rejects.toThrow(/_firn-expiry.*access denied/)
  server = 'SeaweedFS 30GB 4.18'
  expect(await expire()).toMatchObject({ outcome: 'expired' })
  const ledger = `${(await table.load()).location}/metadata/_imported/a.json.gz`
  await expect(ports.store.write(ledger, bytesOf('x'))).rejects.toThrow("takes only Iceberg's own files")
  expect((await table.objects()).filter((path) => path.endsWith('.parquet'))).toHaveLength(1)
  expect(await table.ids()).toEqual(range(0, 9))
})
