// The synthesized state machine with the bundled handlers. Every run is an execution here, and none is paced.
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeEach, expect, test } from 'vitest'
import { startLocalStack } from '../../infra/local/local-stack.ts'
import { inspectTable } from '../../shared/maintenance/inspect/inspect.ts'
import { appendSampleBatch, createSampleTable } from '../../shared/workflow/doctor/sample-writer.ts'
import { struct, writeOrc } from '../shared/orc/writer.ts'
import { range, TestTable } from '../support/test-table.ts'

/** By function name: what stands between the caller and the function in this test. */
let interceptors = {}
let calls = []
let logs = []
let earlierExecutions = 0

const folder = await mkdtemp(join(tmpdir(), 'firn-embedded-'))
const stack = await startLocalStack({
  folder,
  context: { eventDelaySeconds: '0', prefix: 'wh', smallRuns: 'false', 'firn.compaction.max-wait': '0s' },
  onLog: (line) => logs.push(line),
  intercept(name, payload, invoke) {
    calls.push(name)
    return interceptors[name] ? interceptors[name](payload, invoke) : invoke()
  },
})
afterAll(async () => {
  await stack.stop()
  await rm(folder, { recursive: true })
})
beforeEach(() => {
  interceptors = {}
  calls = []
  logs = []
  earlierExecutions = stack.executions.length
})

const lambdaError = (name) => Object.assign(new Error(JSON.stringify({ errorMessage: `a ${name}` })), { name })
const executions = () => stack.executions.slice(earlierExecutions)
const statuses = () => executions().map(({ status }) => status)
const callsOf = (name) => calls.filter((called) => called === name).length
const inspect = (table) => inspectTable(stack.ports, { table })

/** What CloudWatch would take from the log for the series that an alarm watches. */
function seenByAlarm(name) {
  const { properties } = stack.resources('AWS::CloudWatch::Alarm').find(({ id }) => id.includes(name))
  const { Namespace, MetricName, Dimensions } = properties
  return logs
    .map((line) => JSON.parse(line))
    .filter((line) => Dimensions.every(({ Name, Value }) => line[Name] === Value))
    .filter((line) => {
      const declared = line._aws?.CloudWatchMetrics.find((each) => each.Namespace === Namespace)
      const hasDimensions = String(declared?.Dimensions) === String(Dimensions.map(({ Name }) => Name))
      return hasDimensions && declared.Metrics.some(({ Name }) => Name === MetricName)
    })
    .map((line) => line[MetricName])
}

let batches = 0
async function append(table, commits) {
  let rows = 0
  for (let i = 0; i < commits; i++) rows += (await appendSampleBatch(stack.ports, table, ++batches)).rows
  return rows
}

/** A table with work due, whose events were all lost. */
async function unnoticedTable(name, { commits = 5, properties } = {}) {
  const table = `db.${name}`
  interceptors.evaluate = async () => ({ batchItemFailures: [] })
  await createSampleTable(stack.ports, table, `${stack.warehouse}/${name}`)
  if (properties) {
    const { metadataLocation, metadataJson } = await stack.ports.catalog.load(table)
    await stack.ports.store.write(
      metadataLocation,
      Buffer.from(JSON.stringify({ ...JSON.parse(metadataJson), properties })),
    )
  }
  await append(table, 1)
  const partitions = (await inspect(table)).dataFiles
  await append(table, commits - 1)
  await stack.settled()
  delete interceptors.evaluate
  return { table, partitions, rows: (await inspect(table)).rows }
}

async function scheduleAndSettle() {
  await stack.fireSchedule()
  await stack.settled()
}

test("the schedule alone compacts a table, and neither firn's own event nor the next schedule starts a run", async () => {
  const { table, partitions, rows } = await unnoticedTable('scheduled')
  await scheduleAndSettle()
  await scheduleAndSettle()
  expect(statuses()).toEqual(['succeeded'])
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions, rows })
})

test('the bundled rewrite runs the independent check where a table asks for it', async () => {
  const { table, partitions, rows } = await unnoticedTable('checked', {
    properties: { 'firn.compaction.verify': 'independent' },
  })
  const plans = []
  interceptors.rewrite = async ({ folder: work }, invoke) => {
    for await (const { location } of stack.ports.store.list(work))
      plans.push(Buffer.from(await stack.ports.store.read(location)).toString())
    return invoke()
  }
  await scheduleAndSettle()
  expect(plans.join()).toContain('"verifyIndependently":true')
  expect(statuses()).toEqual(['succeeded'])
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions, rows })
})

test('the bundled functions turn ORC files into Parquet, once the table allows it', async () => {
  const fields = [{ id: 1, name: 'id', type: 'int', required: false }]
  const where = { ports: stack.ports, name: 'db.orc', location: `${stack.warehouse}/orc` }
  const table = await TestTable.create({ ...where, fields })
  await table.setProperties({ 'write.format.default': 'orc' })
  const schema = struct({ id: { kind: 'int', attributes: { 'iceberg.id': 1 } } })
  for (const id of range(0, 5)) {
    const [path, bytes] = [`${where.location}/data/${id}.orc`, await writeOrc(schema, [[{ id }]])]
    await stack.ports.store.write(path, bytes)
    await table.commit([
      { content: 0, specId: 0, partition: [], path, format: 'ORC', size: bytes.length, recordCount: 1 },
    ])
  }
  await scheduleAndSettle()
  expect(statuses()).toEqual([])
  await table.setProperties({ 'firn.compaction.output-format': 'parquet' })
  await scheduleAndSettle()
  expect(statuses()).toEqual(['succeeded'])
  expect(await table.dataFiles()).toHaveLength(1)
  expect(await table.ids()).toEqual(range(0, 5))
})

test('a write during a run is compacted by a second run after it', async () => {
  const { table, partitions, rows } = await unnoticedTable('busy')
  let lateRows = 0
  interceptors.finish = async (_, invoke) => {
    delete interceptors.finish
    lateRows = await append(table, 5)
    // Every event is used up before the run ends, so only the evaluation that it left pending can start another run.
    const last = await stack.ports.catalog.currentLocation(table)
    await expect.poll(() => delivered.some((key) => last.endsWith(key)), { timeout: 20_000 }).toBe(true)
    return invoke()
  }
  const delivered = []
  interceptors.evaluate = async ({ Records }, invoke) => {
    const response = await invoke()
    delivered.push(...Records.flatMap(({ body }) => JSON.parse(body).detail?.object.key ?? []))
    return response
  }
  await scheduleAndSettle()
  expect(statuses()).toEqual(['succeeded', 'succeeded'])
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions, rows: rows + lateRows })
})

test('a backlog too large for one round goes round again, and is worked off unattended', async () => {
  const properties = { 'firn.compaction.min-input-files': '2', 'firn.compaction.max-file-group-input-files': '2' }
  const { table, partitions, rows } = await unnoticedTable('backlog', { commits: 34, properties })
  const waiting = []
  interceptors.commit = ({ run }, invoke) => {
    if (executions().length === 1) waiting.push(run.filesWaiting)
    return invoke()
  }
  await scheduleAndSettle()
  const [first] = logs.map((line) => JSON.parse(line)).filter(({ event }) => event === 'run')
  expect(first).toMatchObject({ rounds: 2, totals: { commits: 2 } })
  expect(waiting.map((files) => files > 0)).toEqual([true, false])
  expect(seenByAlarm('BacklogGrows')).toEqual(statuses().map(() => 0))
  expect(new Set(statuses())).toEqual(new Set(['succeeded']))
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions, rows })
})

test('throttling, and a commit whose reply is lost, are retried without harm', async () => {
  const { table, partitions, rows } = await unnoticedTable('retried')
  interceptors.rewrite = (_, invoke) =>
    callsOf('rewrite') <= 8 ? Promise.reject(lambdaError('Lambda.TooManyRequestsException')) : invoke()
  interceptors.commit = (_, invoke) =>
    invoke().then((round) => (callsOf('commit') > 1 ? round : Promise.reject(lambdaError('Lambda.ServiceException'))))
  await scheduleAndSettle()
  expect([statuses(), callsOf('commit')]).toEqual([['succeeded'], 2])
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions, rows })
})

test('a damaged file fails the run by name, the other groups are committed, and nothing loops', async () => {
  const { table, partitions, rows } = await unnoticedTable('damaged')
  const files = []
  for await (const { location } of stack.ports.store.list(`${stack.warehouse}/damaged/data`)) files.push(location)
  await stack.ports.store.write(files[0], new Uint8Array(100))
  await scheduleAndSettle()
  await scheduleAndSettle()
  expect(executions()).toMatchObject([{ status: 'failed', cause: expect.stringContaining(files[0]) }])
  expect(callsOf('rewrite')).toBe(partitions)
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions - 1 + 5, rows })
})

test('a rewrite that times out is split, not repeated, and does not lose the other groups', async () => {
  const { table, partitions, rows } = await unnoticedTable('slow')
  let timedOutIn = ''
  interceptors.rewrite = ({ group, folder }, invoke) => {
    timedOutIn ||= folder
    return group === 0 && folder === timedOutIn ? Promise.reject(lambdaError('Sandbox.Timedout')) : invoke()
  }
  await scheduleAndSettle()
  expect(executions()).toMatchObject([{ status: 'failed', cause: expect.stringContaining('Sandbox.Timedout') }])
  expect(callsOf('rewrite')).toBe(partitions + 2)
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions + 1, rows })
})

const exited = (errorType, how) => {
  const errorMessage = `RequestId: 8f507cfc-0000-4000-8000-a1b2c3d4e5f6 Error: Runtime exited with error: ${how}`
  return Object.assign(new Error(JSON.stringify({ errorType, errorMessage })), { name: errorType })
}

test.each([
  ['Runtime.OutOfMemory', 'signal: killed', { attempts: 1, isSplit: true }],
  ['Runtime.ExitError', 'signal: aborted', { attempts: 3, isSplit: true }],
  ['Runtime.ExitError', 'signal: killed', { attempts: 3, isSplit: true }],
  ['Runtime.ExitError', 'exit status 1', { attempts: 3, isSplit: false }],
])('a rewrite that ends in %s by %s: %o', async (errorType, how, { attempts, isSplit }) => {
  const { table, partitions, rows } = await unnoticedTable(`${errorType}${how}`.replace(/\W/g, '').toLowerCase())
  let crashedIn = ''
  interceptors.rewrite = ({ group, folder }, invoke) => {
    crashedIn ||= folder
    return group === 0 && folder === crashedIn ? Promise.reject(exited(errorType, how)) : invoke()
  }
  await scheduleAndSettle()
  const [{ cause }, ...others] = executions()
  expect([cause, others]).toEqual([expect.stringContaining(errorType), []])
  expect(cause.includes('memorySize')).toBe(isSplit)
  expect(callsOf('rewrite')).toBe(partitions - 1 + attempts + (isSplit ? 2 : 0))
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions - 1 + (isSplit ? 2 : 5), rows })
})

test('another step whose heap is full fails the run, and names memorySize', async () => {
  await unnoticedTable('heavy')
  interceptors.plan = () => Promise.reject(exited('Runtime.ExitError', 'signal: aborted'))
  await scheduleAndSettle()
  expect(executions()).toMatchObject([{ status: 'failed', cause: expect.stringMatching(/aborted.*memorySize/) }])
})

test('a step that keeps failing fails the run with its cause, releases the lease and pauses the table', async () => {
  const { table, partitions } = await unnoticedTable('refused')
  interceptors.commit = () => Promise.reject(lambdaError('AccessDenied'))
  await scheduleAndSettle()
  await scheduleAndSettle()
  expect(executions()).toMatchObject([{ status: 'failed', cause: 'AccessDenied: a AccessDenied' }])
  expect(logs).toContainEqual(expect.stringContaining(`"table":"${table}","outcome":"paused"`))
  expect(seenByAlarm('TableKeepsFailing')).toEqual([1])
  expect(await inspect(table)).toMatchObject({ dataFiles: partitions * 5 })
})

test('an evaluation that keeps failing ends as the only dead letter', async () => {
  const { table } = await unnoticedTable('unreadable')
  await stack.ports.store.write(await stack.ports.catalog.currentLocation(table), new Uint8Array(10))
  await scheduleAndSettle()
  expect(stack.deadLetters.map((body) => JSON.parse(body).table)).toEqual([table])
  expect(executions()).toEqual([])
})
