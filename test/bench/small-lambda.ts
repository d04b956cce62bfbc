// Whether the work fits a stack with `memorySize=512`: the peak memory of the real handlers, for each kind of table.
import assert from 'node:assert/strict'
import { memoryLimits } from '../../shared/policy/memory.ts'
import { credentials, region, scratchFolder, startMinio } from '../interop/support/index.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { events, tinyEvents } from './cases.ts'
import { withHistory } from './history.ts'
import { sparkTable, upsertTable } from './inputs.ts'
import { maintainOnLambdas } from './lambdas.ts'
import { liveFiles, parquetFacts } from './parquet-facts.ts'
import { portsOn, uploadTable } from './relisted.ts'
import { digestOf } from './upload.ts'

const MEMORY_MB = 512
const MIB = 2 ** 20
/** The CPU time that a function of this size gets in its 15 minutes. */
const CPU_SECONDS = Math.floor((900 * MEMORY_MB) / 1769)
/** Enough to bring the metadata within a tenth of its limit. */
const SNAPSHOTS = 52_500
const HOUSEKEEPING = { 'firn.expiry.older-than': '5d', 'firn.orphans.enabled': 'true' }
const most = memoryLimits(MEMORY_MB).table

const sortedBy = (order) => ({ 'firn.compaction.sort-order': order })
const links = () => sparkTable('links', { filesPerCommit: 10, rowsPerFile: 10_000 })
const upserts = () => upsertTable({ checkpoints: 200, rowsPerCheckpoint: 5000 })

/** Makes a case that rewrites the first `count` files of a writer's table. DuckDB checks the rows. */
function rewriting(input, { count, properties, key, change, smallRuns, leastFiles = 1 } = {}) {
  return async (ports, warehouse, minio) => {
    const source = await input()
    const files = (await liveFiles(source)).slice(0, count)
    const table = await uploadTable(ports, source, warehouse, { count, properties })
    await change?.(table, minio, warehouse)
    async function check() {
      const left = (await table.dataFiles()).length
      assert.ok(left >= leastFiles && left < files.length / 2, `${left} files are left`)
      assert.equal(await digestOf(table), (await parquetFacts(files, key)).digest, 'firn changed some values')
    }
    return { table, check, smallRuns }
  }
}

/** Deletes 5 million keys that no row has, which is more than the memory for keys can hold. */
async function deleteAbsentKeys(table) {
  for (const file of range(0, 10)) {
    const keys = range(0, 500_000).map((n) => ({ event_id: BigInt(1e9 + n * 10 + file) }))
    await table.commit([await table.equalityDeleteFile(keys, { keys: ['event_id'], metrics: false })])
  }
}

async function longHistory(ports, warehouse) {
  const table = await withHistory(warehouse, { ports, count: SNAPSHOTS, listFolder: scratchFolder('lists') })
  const { size } = await ports.store.stat(await ports.catalog.currentLocation(table.name))
  assert.ok(size > 0.9 * most.metadataBytes, `the metadata has only ${size} bytes`)
  async function check() {
    assert.deepEqual([(await table.dataFiles()).length, await table.ids()], [1, range(0, 30)])
    assert.ok((await table.load()).snapshots.size < SNAPSHOTS / 4, 'the old snapshots were not expired')
  }
  return { table, check, settings: HOUSEKEEPING }
}

/** Lists as many files as are allowed, four in each partition. Only those of the one partition that is due exist. */
async function manyFiles(ports, warehouse) {
  const table = await TestTable.create({ ports, location: `${warehouse}/table`, partitionBy: 'region' })
  const sample = await table.dataFile(rowsWith([0]))
  const listed = (n) => ({ ...sample, path: `${sample.path}.${n}.parquet`, partition: [`r${n >> 2}`] })
  for (let from = 0; from + 1010 <= most.files; from += 1000) await table.commit(range(from, from + 1000).map(listed))
  await table.appendMany(10)
  const check = async ([{ totals, housekeeping }]) => {
    assert.equal(totals.filesRemoved, 10)
    assert.ok(housekeeping.snapshotsExpired > 0 && housekeeping.manifestsRemoved > 100, JSON.stringify(housekeeping))
  }
  return { table, check, settings: { ...HOUSEKEEPING, 'firn.expiry.older-than': '1s' } }
}

/** Has default functions merge the files into one, with full-sized row groups, and then lowers the target to split it. */
async function mergeAndLowerTarget(table, minio, warehouse) {
  await maintainOnLambdas(minio, { warehouse, tables: [table.name], memoryMb: 2048 })
  assert.equal((await table.dataFiles()).length, 1)
  await table.edit((json) => Object.assign(json.properties, { 'write.target-file-size-bytes': String(128 * MIB) }))
}

/** 1,300 of these files are a whole group. */
const manyEvents = () => events(10)

const CASES = {
  history: longHistory,
  files: manyFiles,
  'wide-sort': rewriting(links, { properties: sortedBy('c0') }),
  split: rewriting(manyEvents, { count: 800, change: mergeAndLowerTarget, leastFiles: 2 }),
  sort: rewriting(manyEvents, { count: 1300, properties: sortedBy('country, user_id') }),
  merge: rewriting(manyEvents, { count: 1300 }),
  'small-run': rewriting(manyEvents, { count: 1300, smallRuns: true }),
  tiny: rewriting(tinyEvents),
  wide: rewriting(links),
  upserts: rewriting(upserts, { key: 'event_id', change: deleteAbsentKeys }),
}

async function measureCase(minio, name) {
  await minio.createBucket(name)
  const ports = portsOn({ endpoint: minio.endpoint, region, credentials: async () => credentials })
  const warehouse = `s3://${name}/lake`
  const { table, check, ...options } = await CASES[name](ports, warehouse, minio)
  const { reports, usage } = await maintainOnLambdas(minio, {
    ...options,
    warehouse,
    tables: [table.name],
    memoryMb: MEMORY_MB,
  })
  assert.deepEqual(['compact' in usage, 'rewrite' in usage], [!!options.smallRuns, !options.smallRuns])
  await check(reports)
  return usage
}

export async function smallLambda({ rows }) {
  const names = rows?.split(',') ?? Object.keys(CASES)
  for (const name of names) assert.ok(name in CASES, `${name} is not one of: ${Object.keys(CASES).join(', ')}`)
  const minio = await startMinio()
  const lines = []
  try {
    for (const name of names) {
      const usage = await measureCase(minio, name)
      const each = Object.entries(usage).map(([step, { peakBytes }]) => `${step} ${Math.round(peakBytes / MIB)}`)
      console.error(`small-lambda, ${name}: peak MiB of ${each.join(', ')}`)
      const worst = (key) => Math.max(...Object.values(usage).map((figures) => figures[key]))
      lines.push(
        { subject: `\`${name}\`: peak MiB`, value: worst('peakBytes') / MIB, limit: MEMORY_MB, digits: 0 },
        {
          subject: `\`${name}\`: CPU seconds of the longest call`,
          value: worst('longestSeconds'),
          limit: CPU_SECONDS,
          digits: 0,
        },
      )
    }
    return lines
  } finally {
    await minio.stop()
  }
}
