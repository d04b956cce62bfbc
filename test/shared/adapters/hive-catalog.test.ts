import { expect, it } from 'vitest'
import { HiveCatalog } from '../../../shared/adapters/hive/hive-catalog.ts'
import {
  encodeMessage,
  messageReader,
  struct,
  text,
  textMap,
  textMapOf,
  textOf,
} from '../../../shared/adapters/hive/wire.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { isAlter, portsOn } from './contract/fixtures.ts'
import { collect, commitOnce, registerEmpty, steppedClock, writersOf } from './contract/support.ts'
import { startFakeMetastore, thrown } from './fake-metastore.ts'
import { closedEndpoint } from './fault-server.ts'

async function open({ isOld, properties, clock, ...options } = {}) {
  const metastore = await startFakeMetastore({ isOld })
  const store = new MemoryStore()
  const catalog = new HiveCatalog({ uri: metastore.uri, ...options }, portsOn(store, clock))
  await registerEmpty({ catalog, store }, 'db.t', { properties })
  return { metastore, store, catalog, tables: metastore.databases.get('db') }
}
const named = (name) => (call) => call.name === name
const closedUri = async () => (await closedEndpoint()).replace('http', 'thrift')

it('sends a table back with the fields that it does not know, and brings its copied facts up to date', async () => {
  const { catalog, tables } = await open()
  // A reply to "x" with a bool, byte, double, i16, i64 and set of i32 in fields 20 to 25, in chunks of one byte.
  const hex =
    '800100020000000178 00000000 02001401 030015fe 0400167ff8000000000001 060017fffe 0a00187fffffffffffffff 0e0019080000000100000007 00'
  const bytes = Buffer.from(hex.replaceAll(' ', ''), 'hex')
  let unknown = {}
  const read = messageReader((message) => {
    unknown = message.fields
  })
  for (const byte of bytes) read(Buffer.of(byte))
  expect(encodeMessage({ name: 'x', kind: 'reply', fields: unknown })).toEqual(bytes)

  const parameters = { ...textMapOf(tables.get('t')[9]), comment: 'é', 'snapshot-count': '0' }
  const before = { ...tables.get('t'), ...unknown, 9: textMap(parameters), 99: struct({ 1: text('new') }) }
  tables.set('t', before)
  const { metadataLocation } = await commitOnce(catalog, 'DB.T', 'ours')
  expect({ ...tables.get('t'), 9: undefined }).toEqual({ ...before, 9: undefined })
  expect(textMapOf(tables.get('t')[9])).toEqual({
    ...parameters,
    'snapshot-count': '1',
    metadata_location: metadataLocation,
    previous_metadata_location: parameters.metadata_location,
  })
})

it.each([
  [undefined, undefined, true],
  [false, undefined, false],
  [true, 'false', false],
  [false, 'true', true],
])('with the option %s and the property %s, locks: %s', async (lock, property, locks) => {
  const { metastore, catalog } = await open({ lock, properties: { 'engine.hive.lock-enabled': property } })
  expect(await commitOnce(catalog, 'db.t', 'ours')).toMatchObject({ kind: 'landed' })
  expect(metastore.calls.some(named('lock'))).toBe(locks)
  expect(metastore.locks.size).toBe(0)
})

it.each([true, false])(
  'where a condition fails in the database, goes without one only under the lock (%s)',
  async (lock) => {
    const { metastore, catalog } = await open({ lock })
    const words = `Error executing SQL query "update "TABLE_PARAMS" set "PARAM_VALUE"=?". Comparisons between 'CLOB' and 'CLOB'`
    const isConditional = (call) => isAlter(call) && 'expected_parameter_key' in textMapOf(call.fields[4].fields[1])
    metastore.strike(isConditional, (call) => call.reply(thrown(2, words)), Number.POSITIVE_INFINITY)
    const outcomes = []
    for (const writer of ['a', 'b'])
      outcomes.push(await commitOnce(catalog, 'db.t', writer).then(({ kind }) => kind, String))
    expect(outcomes).toEqual(
      Array(2).fill(lock ? 'landed' : expect.stringContaining('every writer must take its lock')),
    )
    expect(await writersOf(catalog, 'db.t')).toEqual(lock ? ['a', 'b'] : [])
    expect(metastore.calls.filter(isConditional)).toHaveLength(lock ? 1 : 2)
  },
)

it.each([true, false])('with direct SQL off, lands under the lock, and otherwise certainly not (%s)', async (lock) => {
  const { metastore, catalog, store } = await open({ lock })
  const words = 'Cannot update parameter with JDO, make sure direct SQL is enabled'
  const isConditional = (call) => isAlter(call) && 'expected_parameter_key' in textMapOf(call.fields[4].fields[1])
  metastore.strike(isConditional, (call) => call.reply(thrown(2, words)), Number.POSITIVE_INFINITY)
  const outcome = await commitOnce(catalog, 'db.t', 'ours').then(({ kind }) => kind, String)
  expect(outcome).toMatch(lock ? /^landed$/ : /nothing was committed; turn on metastore.try.direct.sql/)
  expect(await collect(store.list('s3://bucket'))).toHaveLength(lock ? 2 : 1)
})

it('never changes a materialized view', async () => {
  const { metastore, catalog, tables } = await open()
  tables.get('t')[12] = text('MATERIALIZED_VIEW')
  await expect(commitOnce(catalog, 'db.t', 'ours')).rejects.toThrow('db.t is a materialized view')
  expect(metastore.calls.some(isAlter)).toBe(false)
})

it('gives up its place in the queue when another writer keeps the lock', async () => {
  const { metastore, catalog } = await open({
    clock: {
      ...steppedClock(),
      now: (
        (ms) => () =>
          (ms += 60_000)
      )(0),
    },
  })
  metastore.locks.set(-1, {})
  await expect(commitOnce(catalog, 'db.t', 'ours')).rejects.toThrow('another writer holds its lock')
  expect([...metastore.locks.keys()]).toEqual([-1])
})

it('finds and releases a lock whose reply was lost', async () => {
  const { metastore, catalog } = await open()
  metastore.strike(named('lock'), (call) => call.deliver().then(call.reset))
  expect(await commitOnce(catalog, 'db.t', 'ours')).toMatchObject({ kind: 'landed' })
  expect(metastore.locks.size).toBe(0)
})

it('does not commit once its lock has run out', async () => {
  const { metastore, catalog } = await open()
  metastore.strike(named('heartbeat'), (call) => metastore.locks.clear() ?? call.pass())
  await expect(commitOnce(catalog, 'db.t', 'ours')).rejects.toThrow('its lock ran out')
  expect(metastore.calls.some(isAlter)).toBe(false)
})

it('keeps the file of an unanswered change that an old metastore could still apply', async () => {
  const { metastore, catalog, store } = await open({ isOld: true })
  const rival = new HiveCatalog({ uri: metastore.uri, lock: false }, portsOn(store))
  let late: object
  metastore.handle = async (call) => {
    if (!isAlter(call)) return call.pass()
    if (late) return call.reset()
    late = call
    const { handle } = metastore
    metastore.heal()
    await commitOnce(rival, 'db.t', 'rival')
    metastore.handle = handle
    call.reset()
  }
  expect(await commitOnce(catalog, 'db.t', 'late')).toMatchObject({ kind: 'unknown' })
  expect(metastore.locks.size).toBe(0)
  await late.deliver()
  expect(await writersOf(catalog, 'db.t')).toEqual(['late'])
})

it.each([false, true])('lists in batches, past tables that are not Iceberg (old: %s)', async (isOld) => {
  const { catalog, tables } = await open({ isOld })
  for (let i = 0; i < 120; i++) tables.set(`hive${i}`, { 1: text(`hive${i}`), 9: textMap({}) })
  tables.set('u', { ...tables.get('t'), 1: text('u') })
  expect((await collect(catalog.listTables())).map(({ name }) => name)).toEqual(['db.t', 'db.u'])
  await expect(catalog.load('db.hive1')).rejects.toThrow('is not an Iceberg table')
})

it('goes on to the next address, and says who it is', async () => {
  const { metastore, store } = await open()
  const catalog = new HiveCatalog({ uri: `${await closedUri()},${metastore.uri}`, user: 'etl' }, portsOn(store))
  expect(await writersOf(catalog, 'db.t')).toEqual([])
  expect(textOf(metastore.calls.findLast(named('set_ugi')).fields[1])).toBe('etl')
})

it('refuses an encrypted table, whose metadata the metastore vouches for', async () => {
  const { catalog, tables } = await open()
  tables.get('t')[9] = textMap({ ...textMapOf(tables.get('t')[9]), metadata_hash: 'x' })
  await expect(commitOnce(catalog, 'db.t', 'ours')).rejects.toThrow('is encrypted')
})

it('says in one line what to change', async () => {
  const { metastore, catalog, store } = await open({ user: 'etl' })
  await expect(catalog.load('db.absent')).rejects.toThrow(/^db.absent: no such table .*check the name$/)
  metastore.strike(isAlter, (call) => call.reply(thrown(2, 'AccessControlException: Permission denied\n\tat Java')))
  await expect(commitOnce(catalog, 'db.t', 'a')).rejects.toThrow(/^db.t: .*denied\); grant that to the user etl.*$/)
  metastore.handle = (call) => call.reset()
  await expect(catalog.load('db.t')).rejects.toThrow(/^cannot reach .*no Kerberos.*$/)
  const unreachable = new HiveCatalog({ uri: await closedUri() }, portsOn(store))
  await expect(unreachable.load('db.t')).rejects.toThrow(/^cannot reach .*ECONNREFUSED.*check the host.*$/)
})
