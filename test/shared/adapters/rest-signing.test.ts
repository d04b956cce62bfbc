import { randomBytes } from 'node:crypto'
import { describe, expect, it, onTestFinished } from 'vitest'
import { connect } from '../../../library/index.ts'
import { PART_BYTES } from '../../../shared/adapters/s3/parts.ts'
import { LARGE_BODY_BYTES } from '../../../shared/adapters/s3/transfer-thread.ts'
import { ListingRefusedError } from '../../../shared/base/errors.ts'
import { runFirn } from '../../support/run-firn.ts'
import { range } from '../../support/test-table.ts'
import { bytesOf, namesIn, textOf } from './contract/support.ts'
import { restFailure } from './fake-rest.ts'
import { s3Failure, startFaultServer } from './fault-server.ts'
import { FOLDER, keysOf, lentTable, signs, TOKEN, withoutOwnKeys } from './lent-table.ts'

const FILE = `${FOLDER}/a`
const OWN_SIGNER = '/v1/main%7Clake/namespaces/db/tables/t/sign'

function signedTable(config = {}) {
  withoutOwnKeys()
  return lentTable({ 's3.remote-signing-enabled': 'true', ...config })
}

/** A signer that turns down the requests which match. */
const refusing = (matches) => (call) =>
  matches(JSON.parse(String(call.body))) ? restFailure(403, 'Forbidden', `not for ${TOKEN}`)(call) : signs(call)
const isForBucket = ({ uri }) => new URL(uri).pathname === '/lake/'

describe('every request', () => {
  it('is signed, through every job of the command and the library, with no AWS settings', async () => {
    const { rest, table, s3 } = await signedTable({ 'client.region': 'eu-north-1' })
    const inputs = (await table.dataFiles()).map(({ path, file_path }) => path ?? file_path)
    const compacted = await runFirn(['compact', 'db.t', '--rewrite-all', '--json', '--catalog', rest.endpoint])
    expect(compacted.json()).toMatchObject({ outcome: 'committed', filesRemoved: 3 })
    const firn = await connect({ catalog: rest.endpoint })
    expect(await firn.rewriteManifests('db.t', { rewriteAll: true })).toMatchObject({ outcome: 'committed' })
    const future = new Date(Date.now() + 60_000).toISOString()
    expect(await firn.expire('db.t', { policy: { 'firn.expiry.older-than': future } })).toMatchObject({
      outcome: 'expired',
    })

    expect(await table.ids()).toEqual(range(0, 9))
    expect([inputs.length, (await table.objects()).filter((path) => inputs.includes(path))]).toEqual([3, []])
    expect(s3.calls.filter(({ response }) => response.statusCode === 403)).toEqual([])
    expect(JSON.stringify(s3.calls.map(({ headers }) => headers))).not.toMatch(/hunter2|cache-control/)
    const asked = rest.calls.filter(({ url }) => url === OWN_SIGNER)
    expect(new Set(asked.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${TOKEN}`]))
    expect(new Set(asked.map(({ body }) => JSON.parse(body).region))).toEqual(new Set(['eu-north-1']))
  })

  it('is signed when it is large, in parts, or given up', async () => {
    const world = await signedTable()
    const { store } = await world.connect()
    const bytes = randomBytes(PART_BYTES + LARGE_BODY_BYTES)
    const location = `${FOLDER}/data/p=a b+ü%2F/big`
    const [kept, dropped] = [store.openWriter(location), store.openWriter(`${location}2`)]
    await kept.write([bytes])
    await kept.close()
    expect(bytes.subarray(5, 5 + LARGE_BODY_BYTES).equals(await store.readRange(location, 5, LARGE_BODY_BYTES))).toBe(
      true,
    )
    expect((await store.stat(location)).size).toBe(bytes.length)
    await dropped.write([bytes])
    await dropped.abort()
    expect(world.s3.calls.map(({ method, response }) => `${method} ${response.statusCode}`).join()).toBe(
      'POST 200,PUT 200,PUT 200,POST 200,GET 206,HEAD 200,POST 200,PUT 200,DELETE 200',
    )
    expect(world.signings().filter(({ asked }) => asked.body)).toEqual([])
  })

  it('is signed again for each attempt, and the signer is asked again when it is busy', async () => {
    const world = await signedTable()
    const { store } = await world.connect()
    const [serve, replies] = [world.s3.handle, [restFailure(503, 'Busy'), signs, signs]]
    world.signer = (call) => replies.shift()(call)
    world.s3.handle = (call) => (world.s3.calls.length === 1 ? s3Failure(500, 'InternalError')(call) : serve(call))
    expect([textOf(await store.read(FILE)), replies]).toEqual(['0123456789', []])
  })

  it('goes where the signer says', async () => {
    const world = await signedTable({ 's3.endpoint': 'http://127.0.0.1:9' })
    world.signer = (call) => signs(call, { uri: `${world.s3.endpoint}/lake/db/t/a?X-Amz-Signature=a%2Bb` })
    expect(textOf(await (await world.connect()).store.read(`${FOLDER}/other`))).toBe('0123456789')
  })

  it.each([
    ['private', 1],
    ['no-cache', 3],
  ])('reuses a signature for the parts of a file only if that is allowed (%s)', async (cacheControl, signings) => {
    const world = await signedTable()
    world.signer = (call) => signs(call, { cacheControl })
    const { store } = await world.connect()
    const parts = []
    for (const offset of [0, 3, 6]) parts.push(textOf(await store.readRange(FILE, offset, 2)))
    expect([parts, world.signings().length]).toEqual([['01', '34', '67'], signings])
    for (const text of ['x', 'y']) await store.write(FILE, bytesOf(text))
    expect(world.signings()).toHaveLength(signings + 2)
  })

  it('shows the signer the keys of a batch delete, and deletes one by one if it takes no batch', async () => {
    const world = await signedTable()
    const { store } = await world.connect()
    const locations = ['b', 'c', 'd', 'e', 'held'].map((name) => `${FOLDER}/x/${name}`)
    for (const location of locations) await store.write(location, bytesOf('x'))
    expect(await store.delete(locations.slice(0, 2))).toEqual([])
    expect(world.signings().at(-1).asked).toMatchObject({
      uri: `${world.s3.endpoint}/lake/?delete`,
      body: expect.stringContaining('<Key>db/t/x/c</Key>'),
    })
    world.signer = refusing((asked) => isForBucket(asked) || asked.uri.endsWith('held'))
    expect(await store.delete(locations.slice(2))).toEqual([
      { location: locations[4], reason: expect.stringContaining('refuses the request') },
    ])
    expect(await namesIn(world.files, `${FOLDER}/x`)).toEqual(['held'])
  })
})

describe("the signer's address", () => {
  it.each([
    [() => ({}), OWN_SIGNER],
    [() => ({ 'signer.endpoint': '/new/sign?key=1' }), '/new/sign?key=1'],
    [() => ({ 's3.signer.endpoint': 'old/sign' }), '/old/sign'],
    [() => ({ 'signer.endpoint': 'new/sign', 's3.signer.endpoint': 'old/sign' }), '/new/sign'],
    [(uri) => ({ 'signer.uri': `${uri}/base/`, 'signer.endpoint': 'sign' }), '/base/sign'],
    [(uri) => ({ 's3.signer.uri': `${uri}/base` }), '/base/v1/aws/s3/sign'],
    [(uri) => ({ 'signer.uri': 'http://127.0.0.1:9', 'signer.endpoint': `${uri}/whole/sign` }), '/whole/sign'],
  ])('is found under the old and the new names (%#)', async (settings, path) => {
    const world = await signedTable(keysOf('unused'))
    Object.assign(world.given.config, settings(world.rest.endpoint))
    await (await world.connect()).store.read(FILE)
    expect(world.signings().map(({ url }) => url)).toEqual([path])
  })

  it('is the older default where the catalog does not have the newer', async () => {
    const world = await signedTable()
    world.signer = (call) => (call.url === OWN_SIGNER ? call.reply(404) : signs(call))
    const { store } = await world.connect()
    for (const _ of [1, 2]) await store.read(FILE)
    expect(world.signings().map(({ url }) => url)).toEqual([OWN_SIGNER, '/v1/aws/s3/sign', '/v1/aws/s3/sign'])
  })

  it("is asked for again during a long job, since Nessie's runs out", async () => {
    const world = await signedTable({ 's3.signer.endpoint': 'first/sign' })
    const { store } = await world.connect()
    world.given.config['s3.signer.endpoint'] = 'second/sign'
    await store.read(FILE)
    world.clock.advance(6 * 60_000)
    await store.read(FILE)
    expect(world.signings().map(({ url }) => url)).toEqual(['/first/sign', '/second/sign'])
  })

  it("gets the catalog's properties and headers for it, and the table's own token", async () => {
    const world = await signedTable({ token: 'first', 'header.X-Tenant': 'eu' })
    world.given['remote-signing-config'] = { properties: { id: '7' }, headers: { 'X-Proof': ['a', 'b'] } }
    const { store } = await world.connect()
    world.given.config.token = 'second'
    world.signer = (call) => (call.headers.authorization === 'Bearer second' ? signs(call) : call.reply(401))
    await store.read(FILE)
    expect(world.signings()).toMatchObject([
      { headers: { authorization: 'Bearer first' } },
      { headers: { 'x-proof': 'a, b', 'x-tenant': 'eu' }, asked: { properties: { id: '7' } } },
    ])
  })

  it("gets the catalog's token at another origin only if the user or the catalog's configuration names it", async () => {
    const other = await startFaultServer()
    onTestFinished(other.stop)
    other.handle = (call) => (call.headers.authorization ? signs(call) : call.reply(401))
    const world = await signedTable({ 'signer.uri': other.endpoint })
    const read = async (settings) => (await world.connect({ headers: { realm: 'eu' }, ...settings })).store.read(FILE)
    await expect(read({})).rejects.toThrow(`only with --trusted-signer ${other.endpoint}`)
    await read({ trustedSigner: `${other.endpoint}/any` })
    world.rest.overrides = { 's3.signer.uri': other.endpoint }
    await read({})
    const trusted = [`Bearer ${TOKEN}`, 'eu']
    expect(other.calls.map(({ headers }) => [headers.authorization, headers.realm])).toEqual([
      [undefined, undefined],
      trusted,
      trusted,
    ])
    world.rest.overrides = {}
    const flags = ['--catalog', world.rest.endpoint, '--trusted-signer', other.endpoint]
    expect(await runFirn(['compact', 'db.t', '--rewrite-all', ...flags])).toMatchObject({ code: 0 })
  })
})

describe('a signer that does not sign', () => {
  it.each([
    [restFailure(403, 'Forbidden', TOKEN), /refuses the request \(403 Forbidden: \*\*\*\); allow that in the catalog/],
    [restFailure(401, 'Unknown', TOKEN), /does not accept the credentials/],
    [restFailure(404, 'NoSuchTableException'), /signer at http:\S+ failed \(404/],
    [restFailure(500, 'Broken'), /failed \(500 Broken/],
    [(call) => call.reply(307, '', { location: 'http://127.0.0.1:9' }), /failed \(307/],
    [(call) => call.reply(200, '<html>'), /answered with no signature/],
    [(call) => call.reply(200, '{"uri": "file:///a", "headers": {}}'), /no http\(s\) URI/],
    [(call) => call.reset(), /cannot reach/],
  ])('is named with the file, which is not taken for absent (%#)', async (signer, words) => {
    const world = await signedTable({ 'signer.endpoint': 'hunter4/sign' })
    world.signer = signer
    const { store } = await world.connect()
    for (const request of [() => store.read(FILE), () => store.stat(FILE), () => store.write(FILE, bytesOf('x'))]) {
      const { name, message } = await request().catch((error) => error)
      expect([name, message]).toEqual(['FileError', expect.stringMatching(words)])
      expect(message).toMatch(/^s3:\/\/lake\/db\/t\/a: cannot (?!.*hunter).*$/)
    }
    expect(world.s3.calls).toEqual([])
  })

  it.each([
    ['a manifest', ({ uri }) => uri.endsWith('.avro')],
    ['a listing', isForBucket],
    ['a write', ({ method }) => method === 'PUT'],
    ['a delete', ({ method }) => method === 'DELETE' || method === 'POST'],
  ])('deletes nothing when it refuses %s', async (_, matches) => {
    const world = await signedTable()
    const firn = await connect({ catalog: world.rest.endpoint })
    await firn.compact('db.t', { rewriteAll: true })
    const before = await world.table.objects()
    world.signer = refusing(matches)
    const policy = { 'firn.expiry.older-than': new Date(Date.now() + 60_000).toISOString() }
    const said = await firn.expire('db.t', { policy }).then(JSON.stringify, ({ message }) => message)
    expect(said).toContain('refuses the request')
    expect(await world.table.objects()).toEqual(expect.arrayContaining(before))
  })

  it("leaves a listing to the user's own keys, and nothing else", async () => {
    const world = await lentTable({ 's3.remote-signing-enabled': 'TRUE' })
    world.signer = refusing(() => true)
    const { store } = await world.connect()
    await expect(namesIn(store, FOLDER)).rejects.toBeInstanceOf(ListingRefusedError)
    world.keysAllowed = ['test']
    expect(await namesIn(store, FOLDER)).toEqual(await namesIn(world.files, FOLDER))
    await expect(store.read(FILE)).rejects.toThrow('refuses the request')
    expect(await store.delete([FILE, `${FILE}2`])).toHaveLength(2)
  })
})
