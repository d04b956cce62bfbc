// Runs the built command on `tiny-5000`, through the S3 client and a slow connection to MinIO.
import assert from 'node:assert/strict'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { firnScript } from '../interop/support/firn.ts'
import { credentials, region, scratchFolder, startMinio } from '../interop/support/index.ts'
import { installNode24 } from '../interop/support/install.ts'
import { tinyEvents } from './cases.ts'
import { startDelayProxy } from './delay-proxy.ts'
import { shallowCopy } from './inputs.ts'
import { measure } from './measure.ts'
import { liveFiles, parquetFacts } from './parquet-facts.ts'
import { portsOn, uploadTable } from './relisted.ts'

const FILES = 5000
const DELAY_MS = 30

async function compact(table, env = {}) {
  const file = join(scratchFolder('latency'), 'waiting')
  const hook = fileURLToPath(new URL('report-waiting.cjs', import.meta.url))
  const args = ['--require', hook, firnScript, 'compact', table, '--sole-writer', '--json']
  const { output, ...usage } = await measure(await installNode24(), args, { ...env, WAITING_SECONDS: file })
  assert.equal(JSON.parse(output).filesRemoved, FILES)
  return { ...usage, waitingSeconds: Number(await readFile(file, 'utf8')) }
}

async function overSlowLine(minio, table, digest) {
  const proxy = await startDelayProxy(minio.endpoint, DELAY_MS)
  const usage = await compact(table.name, { AWS_ENDPOINT_URL: proxy.endpoint }).finally(proxy.stop)
  const [output] = await table.dataFiles()
  const copy = join(scratchFolder('latency'), 'output.parquet')
  await writeFile(copy, await table.ports.store.read(output.path))
  assert.equal((await parquetFacts([copy])).digest, digest, 'firn changed some values')
  const dataRequests = proxy.paths.filter((path) => path.includes('/inputs/')).length
  return { ...usage, dataRequests, otherRequests: proxy.paths.length - dataRequests }
}

export async function latency() {
  const input = await tinyEvents()
  const { digest } = await parquetFacts(await liveFiles(input))
  const minio = await startMinio()
  await minio.createBucket('lake')
  const ports = portsOn({ endpoint: minio.endpoint, region, credentials: async () => credentials })
  const table = await uploadTable(ports, input, 's3://lake')
  const local = await compact(await shallowCopy(input, scratchFolder('latency')))
  const remote = await overSlowLine(minio, table, digest).finally(minio.stop)
  const { dataRequests, otherRequests, cpuSeconds, wallSeconds, waitingSeconds } = remote
  return [
    { subject: '5,000 tiny files at 30 ms a request: GETs of each', value: dataRequests / FILES, limit: 1 },
    { subject: 'Other requests', value: otherRequests, digits: 0 },
    { subject: 'CPU seconds', value: cpuSeconds },
    { subject: 'CPU seconds from a folder', value: local.cpuSeconds },
    { subject: 'CPU time ÷ wall time', value: cpuSeconds / wallSeconds },
    { subject: 'Share of the time spent waiting', value: waitingSeconds / wallSeconds, limit: 0.25 },
  ]
}
