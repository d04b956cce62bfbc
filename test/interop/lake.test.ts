// A stack of the first release is upgraded with work in flight, and then run as docs/getting-started/lake.md says.
// The settings file and the commands are taken from that page.
import pMap from 'p-map'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { DynamoDbLock } from '../../shared/adapters/dynamodb/dynamodb-lock.ts'
import { openPorts } from '../../shared/adapters/open.ts'
import { systemClock } from '../../shared/base/clock.ts'
import { systemRandom as random } from '../../shared/base/random.ts'
import { releases } from '../compat/support/builds.ts'
import { codeBlocks, shellLines } from '../docs/pages.ts'
import { range, TestTable } from '../support/test-table.ts'
import { deployStack } from './support/deploy.ts'
import { checkDoctor } from './support/doctor-checks.ts'
import { tryFirn } from './support/firn.ts'
import { pyiceberg, startMiniStack, waitFor } from './support/index.ts'

const PAGE = 'docs/getting-started/lake.md'
const LAKE = 's3://my-lake/warehouse'
const FINANCE = 's3://my-finance-lake/tables'
const DAY = 86_400_000

const ministack = await startMiniStack()
afterAll(() => ministack.stop())
vi.stubEnv('AWS_ENDPOINT_URL', ministack.endpoint)

let stack: Awaited<ReturnType<typeof deployStack>>
/** The writers' ports. Their clock is `lateMs` behind, which makes old snapshots. */
let ports: Awaited<ReturnType<typeof openPorts>>
let lateMs = 0
/** The number of commits to each table, by name. */
const commits = new Map()

async function append(name, count) {
  if (!commits.has(name)) {
    const location = `${name.startsWith('finance.') ? FINANCE : LAKE}/${name.replace('.', '.db/')}`
    await TestTable.create({ ports, name, location })
  }
  const before = commits.get(name) ?? 0
  commits.set(name, before + count)
  await new TestTable(ports, name).appendMany(count, { from: 3 * before })
}

const fileCount = async (name) => Number((await new TestTable(ports, name).snapshot()).summary['total-data-files'])
const snapshotCount = async (name) => (await new TestTable(ports, name).json()).snapshots.length
const until = (what, isDone) => waitFor(what, isDone, { timeoutMs: 240_000, intervalMs: 1000 })

async function untilCompacted(names) {
  const isDone = async (name) => !(await stack.stateOf(name)).lease && (await fileCount(name)) < 5
  for (const name of names) await until(`${name} to be compacted`, () => isDone(name))
}

/** Has PyIceberg read every row of each table. */
async function expectRows(names) {
  for (const name of names) {
    const read = (where) =>
      pyiceberg.readFromDynamoDb(name, { endpoint: ministack.endpoint, tableName: stack.outputs.CatalogTable, where })
    const idsOf = async (where) => (await read(where)).map(({ id }) => Number(id)).sort((a, b) => a - b)
    expect([await idsOf(), await idsOf('id >= 4 and id < 11')], name).toEqual([
      range(0, 3 * commits.get(name)),
      range(4, 11),
    ])
  }
}

/** Runs the page's call of this command. */
function asOnThePage(command, ...more) {
  const [, ...args] = shellLines(PAGE).find(([first, second]) => first === 'firn' && second === command)
  const filled = args.map((arg) => arg.replace('CATALOG_TABLE', stack.outputs.CatalogTable))
  return tryFirn([...filled, ...more], ministack.env)
}

const named = (database, count, stem = 't') => range(0, count).map((i) => `${database}.${stem}${i}`)
const [raw, logs, finance] = [named('raw', 16), named('logs', 8), named('finance', 14)]
const audits = ['logs.audit_login', ...named('logs', 2, 'audit')]
const marts = ['marts.daily_sales', ...named('marts', 5)]
const scratch = named('scratch', 3)

beforeAll(async () => {
  await Promise.all(['my-lake', 'my-finance-lake'].map(ministack.createBucket))
  const flags = { bucket: 'my-lake', prefix: 'warehouse', eventDelaySeconds: 1 }
  stack = await deployStack(ministack, flags, { root: releases[0].root })
  const clock = { ...systemClock, now: () => Date.now() - lateMs }
  const catalog = { type: 'dynamodb', table: stack.outputs.CatalogTable }
  ports = await openPorts(catalog, { endpoint: ministack.endpoint, pathStyle: true }, { clock, random })
})

test('an upgrade from the first release, with a run under way and a writer at work, loses nothing', async () => {
  await append('old.done', 5)
  await untilCompacted(['old.done'])
  const { lastRun } = await stack.stateOf('old.done')
  expect(await asOnThePage('pause')).toMatchObject({ code: 1, stderr: expect.stringContaining('deploy this release') })

  // The run's commit step waits for this lock, with its files written.
  const lock = new DynamoDbLock({ table: stack.outputs.LockTable }, { clock: systemClock, random })
  const lease = await lock.acquire(['old.running'])
  await append('old.running', 5)
  const hasOutput = async () =>
    (await new TestTable(ports, 'old.running').objects()).some((file) => /firn-.*parquet$/.test(file))
  await until('the run to rewrite', hasOutput)
  const [{ name: inFlight }] = await stack.executions('old.running')

  let isUpgraded = false
  const writing = (async () => {
    while (!isUpgraded) await append('old.streaming', 1).then(() => systemClock.sleep(1500))
  })()
  const before = stack.outputs
  const file = {
    ...JSON.parse(codeBlocks(PAGE, 'json')[0]),
    eventDelaySeconds: 1,
    maxRuns: 3,
    settings: { 'firn.compaction.max-wait': '10s' },
  }
  stack = await deployStack(ministack, {}, { file }).finally(() => {
    isUpgraded = true
  })
  await writing
  expect(stack.outputs).toMatchObject(before)
  expect(await stack.executions('old.running')).toMatchObject([{ name: inFlight, status: 'RUNNING' }])
  await lease.release()

  await append('old.streaming', 5)
  await untilCompacted(['old.running'])
  await until(
    'the stream to be compacted',
    async () => (await fileCount('old.streaming')) < commits.get('old.streaming') / 2,
  )
  expect((await stack.stateOf('old.running')).lastRun).toMatchObject({ id: inFlight, totals: { filesRemoved: 5 } })
  expect((await stack.stateOf('old.done')).lastRun).toEqual(lastRun)
  await expectRows(['old.done', 'old.running', 'old.streaming'])
})

test('50 tables in two buckets are each maintained by their own rules', async () => {
  const tables = [...raw, ...logs, ...audits, ...finance, ...marts, ...scratch]
  expect(tables).toHaveLength(50)
  lateMs = 3 * DAY
  await pMap(tables, (name) => append(name, 5), { concurrency: 4 })
  lateMs = 0

  await untilCompacted([...raw, ...logs, ...audits, ...finance])
  // Expiry keeps the snapshot that the compaction replaced, which was current until a moment ago.
  const isExpired = async () => (await pMap([...raw, ...logs], snapshotCount)).every((count) => count === 2)
  await until('old snapshots to expire', isExpired)
  expect(await pMap([...audits, ...finance], snapshotCount)).toEqual(Array(17).fill(6))
  expect(await pMap([...marts, ...scratch], fileCount)).toEqual(Array(9).fill(5))

  const policy = await asOnThePage('policy')
  expect(policy.stdout).toMatch(/firn\.expiry\.older-than +90d .*logs\.audit\*/)
  expect(await asOnThePage('set')).toMatchObject({ code: 0 })
  await untilCompacted(['marts.daily_sales'])
  await expectRows(tables)
})

test('a pause holds some of them while the others go on, and resume takes up what waited', async () => {
  const [held, free] = [raw.slice(0, 4), finance.slice(0, 2)]
  expect(await asOnThePage('pause')).toMatchObject({ code: 0, stdout: expect.stringContaining('16 tables') })
  await pMap([...held, ...free], (name) => append(name, 5))
  await untilCompacted(free)
  for (const name of held)
    await until(`${name} to be held`, async () => (await stack.stateOf(name)).deferred?.cause === 'pause')
  expect(await pMap(held, fileCount)).toEqual([6, 6, 6, 6])
  const paused = await asOnThePage('status', '--json')
  const { tables, pauses } = JSON.parse(paused.stdout)
  expect([paused.code, tables.filter(({ state }) => state === 'paused').length]).toEqual([3, raw.length])
  expect(pauses).toMatchObject([{ pattern: 'raw.*', until: expect.any(String) }])

  expect(await asOnThePage('resume')).toMatchObject({ code: 0 })
  await untilCompacted(held)
  await expectRows([...held, ...free])
  const status = await asOnThePage('status')
  expect(status.code, status.stdout).toBe(0)
  expect(await stack.deadLetterCount()).toBe(0)
})

test('firn doctor passes there, and names each fault that is planted', () => checkDoctor(ministack, stack))
