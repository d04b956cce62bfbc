// Runs the bundled handlers, each in a process of its own that starts as Lambda's Node runtime does, against MinIO.
import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { createCallServer, listenOnLoopback } from '../../infra/local/servers.ts'
import { memoryLimits } from '../../shared/policy/memory.ts'
import { evaluateMessage } from '../../shared/workflow/messages.ts'
import { playRun } from '../../shared/workflow/steps/driver.ts'
import { credentials, region } from '../interop/support/index.ts'
import { installNode24, repoRoot } from '../interop/support/install.ts'
import { childEnv } from '../interop/support/processes.ts'
import { startDynalite } from '../support/dynalite.ts'

/** The flags of the runtime's `bootstrap` script: a tenth of the memory for new objects, and the rest for old ones. */
function heapFlags(memoryMb) {
  const young = Math.floor(memoryMb / 10)
  return ['--expose-gc', `--max-semi-space-size=${young >> 1}`, `--max-old-space-size=${memoryMb - young}`]
}

async function startFunction(name, memoryMb, env) {
  const bundle = join(repoRoot, 'dist/functions', name, 'index.mjs')
  const child = fork(new URL('lambda-host.mjs', import.meta.url), [bundle], {
    execPath: await installNode24(),
    execArgv: heapFlags(memoryMb),
    env: childEnv({ ...env, ...memoryLimits(memoryMb).environment, AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(memoryMb) }),
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  })
  const exited = once(child, 'exit').then(([code, signal]) => [{ error: `it exited with ${signal ?? code}` }])
  const next = async () => {
    const [reply] = await Promise.race([once(child, 'message'), exited])
    assert.equal(reply.error, undefined, `${name} failed: ${reply.error}`)
    return reply
  }
  await next()
  return { call: (payload) => child.send({ payload }) && next(), stop: () => child.kill() }
}

async function startStateTable() {
  const server = await startDynalite()
  const keys = Object.entries({ subject: 'HASH', kind: 'RANGE' })
  await new DynamoDBClient({ endpoint: server.endpoint, region, credentials }).send(
    new CreateTableCommand({
      TableName: 'state',
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: keys.map(([AttributeName]) => ({ AttributeName, AttributeType: 'S' })),
      KeySchema: keys.map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
    }),
  )
  return server
}

/**
 * Evaluates path-based tables in one batch, and plays the runs that this starts. Returns the runs' reports, and by
 * function its peak memory and its longest call.
 */
export async function maintainOnLambdas(minio, { warehouse, tables, memoryMb, settings = {}, smallRuns = false }) {
  const [executions, smallCalls, reports, usage, functions] = [[], [], [], {}, {}]
  const state = await startStateTable()
  const calls = await listenOnLoopback(
    createCallServer({
      sendMessage() {},
      startExecution: (_name, input) => executions.push(JSON.parse(input)),
      invokeLater: (_name, payload) => smallCalls.push(payload),
    }),
  )
  const scope = { warehouse, pathBased: true, include: ['*'], exclude: [] }
  const env = {
    AWS_ENDPOINT_URL: calls.endpoint,
    AWS_ENDPOINT_URL_S3: minio.endpoint,
    AWS_ENDPOINT_URL_DYNAMODB: state.endpoint,
    FIRN_STATE_MACHINE: 'machine',
    FIRN_COMPACT_FUNCTION: smallRuns ? 'compact' : '',
    FIRN_CONFIG: JSON.stringify({
      catalog: { type: 'hadoop', warehouse, soleWriter: true },
      deployment: { scope, settings, memoryMb, workFolder: `${warehouse}-work` },
      ...{ stateTable: 'state', queueUrl: `${calls.endpoint}/queue`, buckets: [] },
    }),
  }
  async function invoke(name, payload) {
    functions[name] ??= await startFunction(name, memoryMb, env)
    const { result, peakBytes, cpuSeconds } = await functions[name].call(payload)
    const { spent = 0, longestSeconds = 0 } = usage[name] ?? {}
    usage[name] = { peakBytes, spent: cpuSeconds, longestSeconds: Math.max(longestSeconds, cpuSeconds - spent) }
    return result
  }
  const call = (name, _step, { stepFailure, ...input }) =>
    invoke(name, input).finally(() => assert.ifError(stepFailure))
  try {
    const Records = tables.map((table) => ({
      messageId: table,
      body: JSON.stringify(evaluateMessage(table, 'schedule')),
    }))
    assert.deepEqual(await invoke('evaluate', { Records }), { batchItemFailures: [] })
    for (const payload of smallCalls) await invoke('compact', payload)
    for (const { run, round } of executions) reports.push(await playRun({ call, concurrency: 1 }, run, round))
    for (const { failure } of reports) assert.ifError(failure)
    return { reports, usage }
  } finally {
    for (const each of Object.values(functions)) each.stop()
    await Promise.all([state.stop(), calls.stop()])
  }
}
