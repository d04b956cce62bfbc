// The built command as real processes: killed at random requests, and ten at once beside Java's writers.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { afterAll, expect, test, vi } from 'vitest'
import { listenOnLoopback } from '../../infra/local/servers.ts'
import { openPorts } from '../../shared/adapters/open.ts'
import { systemClock } from '../../shared/base/clock.ts'
import { systemRandom } from '../../shared/base/random.ts'
import { Dice } from '../simulation/dice.ts'
import { startDynalite } from '../support/dynalite.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { firnScript } from './support/firn.ts'
import { childEnv, firn, pyiceberg, spark, startMinio, tryFirn } from './support/index.ts'
import { operations } from './support/judges.ts'
import { expectOrders, ORDER_ROW, writeOrders } from './tables/orders.ts'
import { appendRows } from './tables/sql.ts'

const SEED = Number(process.env.CRASH_SEED ?? 1)
const TABLES = 6
const KILLS_EACH = 2
const LOCKS = 'locks'

const [minio, dynalite] = await Promise.all([startMinio(), startDynalite()])
afterAll(() => Promise.all([minio.stop(), dynalite.stop()]))
await minio.createBucket('lake')
const env = { AWS_ENDPOINT_URL_S3: minio.endpoint, AWS_ENDPOINT_URL_DYNAMODB: dynalite.endpoint }
for (const [name, value] of Object.entries({ ...minio.env, ...env })) vi.stubEnv(name, value)

const portsOf = (config) => openPorts(config, {}, { clock: systemClock, random: systemRandom })

/**
 * Runs the command through a proxy, and kills it at its request number `killAt` among those that change something,
 * before or after the server has had that request. Gives how many such requests it made, and how it ended.
 */
async function runKilled(args, { killAt, isApplied } = {}) {
  const inFlight = []
  let changes = 0
  const forward = async (incoming, response) => {
    const { method, url, headers } = incoming
    const call = headers['x-amz-target']
    const body = await buffer(incoming)
    const isChange = call ? /\.(Put|Update|Delete)Item$/.test(call) : method !== 'GET' && method !== 'HEAD'
    const isFatal = isChange && ++changes === killAt
    if (isFatal && !isApplied) return child.kill('SIGKILL')
    const upstream = request((call ? dynalite : minio).endpoint + url, { method, headers }).end(body)
    const [reply] = await once(upstream, 'response')
    const content = await buffer(reply)
    return isFatal ? child.kill('SIGKILL') : response.writeHead(reply.statusCode, reply.headers).end(content)
  }
  const proxy = await listenOnLoopback(
    createServer((incoming, response) => inFlight.push(forward(incoming, response).catch(() => response.destroy()))),
  )
  const endpoints = { AWS_ENDPOINT_URL_S3: proxy.endpoint, AWS_ENDPOINT_URL_DYNAMODB: proxy.endpoint }
  const child = spawn(process.execPath, [firnScript, ...args], { env: childEnv(endpoints), stdio: 'ignore' })
  const [code, signal] = await once(child, 'exit')
  await Promise.all(inFlight)
  await proxy.stop()
  return { changes, ending: signal ?? code }
}

async function createTable(number, pathBased) {
  const location = `s3://lake/killed/t${number}`
  const name = pathBased ? location : `db.t${number}`
  // It writes only between the runs, and so takes no lock.
  const ports = await portsOf(pathBased ? { type: 'hadoop', soleWriter: true } : { type: 'dynamodb', table: 'iceberg' })
  const properties = {
    'firn.compaction.min-input-files': '2',
    'firn.expiry.older-than': '0',
    'firn.expiry.keep-metadata-files': '2',
    'firn.orphans.older-than': '0',
    'firn.orphans.allow-recent': 'true',
  }
  const table = await TestTable.create({ ports, location, name, properties })
  const ids = []
  let nextId = 0
  const write = async () => {
    const [first, second] = [range(nextId, nextId + 3), range(nextId + 3, nextId + 6)]
    nextId += 6
    const file = await table.append(rowsWith(first))
    await table.commit([await table.dataFile(rowsWith(second)), await table.positionDeleteFile([file, [0]])])
    ids.push(...first.slice(1), ...second)
  }
  const args = ['maintain', name, '--lock-table', LOCKS, ...(pathBased ? [] : ['--catalog', 'dynamodb:iceberg'])]
  await write()
  return { table, ids, write, args }
}

test('a run that is killed loses nothing, and the next needs no help', { timeout: 480_000 }, async () => {
  // A whole run of each kind tells how many requests there are to choose from. The first creates the lock table.
  const requests = []
  for (const pathBased of [false, true]) {
    const { changes, ending } = await runKilled((await createTable(TABLES + requests.length, pathBased)).args)
    expect(ending).toBe(0)
    requests.push(changes)
  }

  const killRepeatedly = async (number) => {
    const dice = new Dice(SEED * TABLES + number)
    const { table, ids, write, args } = await createTable(number, number % 2 === 1)
    const endings = []
    for (const _ of range(0, KILLS_EACH)) {
      const point = { killAt: dice.between(2, requests[number % 2]), isApplied: dice.chance(0.5) }
      endings.push((await runKilled(args, point)).ending)
      expect(await table.ids(), JSON.stringify({ number, ...point })).toEqual(ids)
      for (const snapshot of (await table.json()).snapshots) await table.rows({ at: snapshot['snapshot-id'] })
      await write()
    }
    await firn(args, env)
    expect([await table.dataFiles(), await table.deleteFiles()].map(({ length }) => length)).toEqual([1, 0])
    const location = await table.ports.catalog.currentLocation(table.name)
    const rows = await pyiceberg.read(location, { s3Endpoint: minio.endpoint })
    expect(rows.map(({ id }) => id).sort((a, b) => a - b)).toEqual(ids)
    return endings
  }
  // Concurrently, because a dead holder's lock takes 15 seconds to expire.
  const endings = (await Promise.all(range(0, TABLES).map(killRepeatedly))).flat()
  // After an earlier kill a run may have less to do, and end before its kill point.
  expect(endings.filter((ending) => ending !== 'SIGKILL' && ending !== 0)).toEqual([])
  expect(endings.filter((ending) => ending === 'SIGKILL').length).toBeGreaterThanOrEqual(TABLES)
})

test('ten compactors and two Java writers share one lock', { timeout: 480_000 }, async () => {
  const warehouse = 's3a://lake/raced'
  const lock = { endpoint: dynalite.endpoint, tableName: LOCKS }
  const properties = {
    'lock.heartbeat-timeout-ms': 3000,
    'lock.heartbeat-interval-ms': 300,
    'lock.acquire-interval-ms': 100,
  }
  const catalogOf = () => spark.s3HadoopCatalog({ warehouse, endpoint: minio.endpoint, lock, properties })
  const names = [await catalogOf(), await catalogOf()].map(({ name }) => `${name}.db.orders`)
  // Two writers without pause can use up Java's four retries on each other alone.
  const retries = { 'commit.retry.num-retries': 20, 'commit.retry.max-wait-ms': 1000 }
  await writeOrders(names[0], { sizes: [100], partitionedBy: 'truncate(20, id)', properties: retries })
  const original = (await spark.files(names[0])).map((file) => file['file-path'])

  let count = 100
  let isCompacting = true
  const keepAppending = async (name) => {
    while (isCompacting) {
      count += 5
      await appendRows(name, ORDER_ROW, [5], count - 5)
    }
  }
  // Two compactors for each old partition, and all of them for the writers' new ones.
  const compact = async (number) => {
    const where = `id BETWEEN ${(number % 5) * 20} AND ${(number % 5) * 20 + 19} OR id >= 100`
    const args = [
      'compact',
      `${warehouse}/db/orders`,
      '--lock-table',
      LOCKS,
      '--rewrite-all',
      '--where',
      where,
      '--json',
    ]
    const { stdout, stderr } = await tryFirn(args, env)
    return JSON.parse(stdout).outcome ?? stderr
  }
  const compactors = Promise.all(range(0, 10).map(compact)).finally(() => {
    isCompacting = false
  })
  const [outcomes] = await Promise.all([compactors, ...names.map(keepAppending)])

  await spark.sql(`REFRESH TABLE ${names[0]}`)
  await expectOrders(await spark.read(names[0]), count)
  expect(outcomes.filter((outcome) => outcome !== 'committed' && outcome !== 'conflict')).toEqual([])
  const history = await operations(names[0])
  expect(history.filter((each) => each === 'replace')).toHaveLength(
    outcomes.filter((each) => each === 'committed').length,
  )
  expect(history.filter((each) => each === 'append')).toHaveLength(1 + (count - 100) / 5)
  expect((await spark.files(names[0])).filter((file) => original.includes(file['file-path']))).toEqual([])
})
