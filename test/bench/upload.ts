// Runs the built command on `spark-large` in MinIO, where downloads and parts take memory that a folder does not need.
import assert from 'node:assert/strict'
import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { firnScript } from '../interop/support/firn.ts'
import { credentials, region, scratchFolder, startMinio } from '../interop/support/index.ts'
import { installNode24 } from '../interop/support/install.ts'
import { largeEvents } from './cases.ts'
import { MAX_PEAK_MB, measure } from './measure.ts'
import { usageLines } from './million.ts'
import { liveFiles, parquetFacts } from './parquet-facts.ts'
import { portsOn, uploadTable } from './relisted.ts'

export async function digestOf(table) {
  const folder = scratchFolder('upload')
  const copies = []
  for (const { path } of await table.dataFiles()) {
    copies.push(join(folder, `${copies.length}.parquet`))
    await writeFile(copies.at(-1), await table.ports.store.read(path))
  }
  return (await parquetFacts(copies).finally(() => rm(folder, { recursive: true }))).digest
}

export async function upload() {
  const input = await largeEvents()
  const files = await liveFiles(input)
  const minio = await startMinio()
  try {
    await minio.createBucket('lake')
    const ports = portsOn({ endpoint: minio.endpoint, region, credentials: async () => credentials })
    const table = await uploadTable(ports, input, 's3://lake')
    const args = [firnScript, 'compact', table.name, '--rewrite-all', '--sole-writer', '--json']
    const { output, ...usage } = await measure(await installNode24(), args, { AWS_ENDPOINT_URL: minio.endpoint })
    assert.equal(JSON.parse(output).filesRemoved, files.length)
    assert.equal(await digestOf(table), (await parquetFacts(files)).digest, 'firn changed some values')
    return usageLines('Rewrite `spark-large` on S3', usage, MAX_PEAK_MB)
  } finally {
    await minio.stop()
  }
}
