// `npx tsx test/bench/sort.ts [TABLE]`, after a build: the CPU time of a sort beside Spark's, on one table of events.
import assert from 'node:assert/strict'
import { firnScript } from '../interop/support/firn.ts'
import { scratchFolder } from '../interop/support/index.ts'
import { installNode24 } from '../interop/support/install.ts'
import { shallowCopy, sparkTable } from './inputs.ts'
import { measure } from './measure.ts'
import { liveFiles, parquetFacts } from './parquet-facts.ts'
import { measureInSpark, sparkNameOf } from './spark.ts'

const ORDER = 'country, user_id'
const input = process.argv[2] ?? (await sparkTable('events', { filesPerCommit: 200, rowsPerFile: 10_000 }))
const digestOf = async (table) => (await parquetFacts(await liveFiles(table))).digest
const digest = await digestOf(input)

async function inSpark(table) {
  const name = await sparkNameOf(table)
  const options = `table => '${name}', strategy => 'sort', sort_order => '${ORDER}'`
  const call = `CALL ${name.split('.')[0]}.system.rewrite_data_files(${options})`
  return measureInSpark('spark.sql(call).collect()', { call })
}

function inFirn(...flags) {
  return async (table) =>
    measure(await installNode24(), [firnScript, 'compact', table, '--sort-order', ORDER, ...flags])
}

for (const [name, sort] of [
  ['Spark, cold', inSpark],
  ['firn', inFirn()],
  ['Spark, warm', inSpark],
  ['firn, through the disk', inFirn('--sort-memory-bytes', '64MB')],
]) {
  const table = await shallowCopy(input, scratchFolder('sort'))
  const { cpuSeconds } = await sort(table)
  assert.equal(await digestOf(table), digest, `${name} changed some values`)
  console.log(`${name}: ${cpuSeconds.toFixed(1)} CPU s`)
}
