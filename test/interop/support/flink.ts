// Iceberg's Flink sink on a mini-cluster, fed by the changelog in java/UpsertJob.java.
import { existsSync } from 'node:fs'
import { readdir, readFile, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { tableProperties } from '../tables/sql.ts'
import { installFlink, installFlinkSql, isRunning } from './install.ts'
import { freePort, QUICK_JVM, scratchFolder, startProcess, waitFor } from './processes.ts'
import { sortRows } from './python-peer.ts'
import { spark } from './spark.ts'

const SOURCE = fileURLToPath(new URL('java/UpsertJob.java', import.meta.url))
const JVM_OPTIONS = [
  '-Xmx1g',
  ...QUICK_JVM,
  ...['lang', 'nio', 'util', 'util.concurrent'].map((name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`),
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
]
const ADDRESSES = ['rest.address', 'rest.bind-address', 'jobmanager.bind-host', 'taskmanager.bind-host']
const CLUSTER = {
  ...Object.fromEntries(ADDRESSES.map((key) => [key, '127.0.0.1'])),
  // A restart would hide a failure from the test.
  'restart-strategy.type': 'none',
}

function settings(checkpoints, restoreFrom, every) {
  return {
    ...CLUSTER,
    'execution.checkpointing.interval': every,
    'execution.checkpointing.dir': `file://${checkpoints}`,
    'execution.checkpointing.externalized-checkpoint-retention': 'RETAIN_ON_CANCELLATION',
    'execution.state-recovery.path': restoreFrom,
  }
}

async function newestCheckpoint(checkpoints) {
  const complete = (await readdir(checkpoints, { recursive: true })).filter((name) => name.endsWith('/_metadata'))
  const newest = complete.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1)
  if (!newest) throw new Error('Flink has completed no checkpoint')
  return `file://${join(checkpoints, dirname(newest))}`
}

/** Creates a table that the job can write. With `upsert`, its primary key is the id and the region. */
async function createTable(table, { upsert = true, properties = {} } = {}) {
  await spark.sql(`CREATE TABLE ${table} (id long NOT NULL, region string NOT NULL, version long, note string)
    USING iceberg PARTITIONED BY (region)
    ${tableProperties({ 'write.upsert.enabled': upsert, ...properties })}`)
  if (upsert) await spark.sql(`ALTER TABLE ${table} SET IDENTIFIER FIELDS id, region`)
}

/**
 * Starts a job that commits to each of `tables`, by default every second. `catalog` holds Iceberg's catalog properties, those of a
 * Hadoop catalog unless it has `catalog-impl`. Without `upsert` the job only appends, so a replayed commit shows.
 */
async function start({ catalog, tables, upsert = true, restoreFrom, every = '1s' }) {
  const { java, classpath } = await installFlink(SOURCE)
  const [folder, checkpoints] = [scratchFolder('flink-job'), scratchFolder('checkpoints')]
  const has = (name) => existsSync(join(folder, name))
  const options = JSON.stringify({ folder, catalog, tables, upsert, flink: settings(checkpoints, restoreFrom, every) })
  const args = [...JVM_OPTIONS, `-Djava.io.tmpdir=${folder}`, '-cp', classpath, 'UpsertJob', options]
  const job = await startProcess('flink', java, args, { isReady: () => has('running') })

  function assertHealthy() {
    if (has('failed') || (!isRunning(job.pid) && !has('finished')))
      throw new Error(`The Flink job failed. Its log ends:\n${job.log().slice(-8000)}`)
  }

  return {
    log: job.log,
    stop: job.stop,
    assertHealthy,

    /** Ends the input and waits for the last commit. Returns the rows that each table should now hold, sorted. */
    async finish() {
      await writeFile(join(folder, 'finish'), '')
      await waitFor('the Flink job to finish', () => {
        assertHealthy()
        return has('finished')
      })
      return sortRows(JSON.parse(await readFile(join(folder, 'model.json'), 'utf8')))
    },

    /** Kills the job, and returns its newest checkpoint for `restoreFrom`. */
    async crash() {
      assertHealthy()
      await job.stop()
      return newestCheckpoint(checkpoints)
    },
  }
}

/** Starts a cluster for batch SQL. `execute` runs a statement, and `select` runs several queries as one job. */
async function startSql() {
  const source = fileURLToPath(new URL('java/FlinkSql.java', import.meta.url))
  const [{ java, classpath }, port] = await Promise.all([installFlinkSql(source), freePort()])
  async function post(body) {
    const response = await fetch(`http://127.0.0.1:${port}`, { method: 'POST', body: JSON.stringify(body) })
    const { result, error } = await response.json()
    if (error) throw new Error(`flink: ${error}`)
    return result
  }
  const options = [...JVM_OPTIONS, '-Xmx2g', `-Djava.io.tmpdir=${scratchFolder('flink-sql')}`, '-Duser.timezone=UTC']
  const args = [
    ...options,
    '-Dfile.encoding=UTF-8',
    '-cp',
    classpath,
    'FlinkSql',
    String(port),
    JSON.stringify(CLUSTER),
  ]
  const execute = (statement) => post({ statement })
  const version = () => execute('SHOW CATALOGS')
  const server = await startProcess('flink-sql', java, args, { isReady: () => version().catch(() => false) })
  return { ...server, version, execute, select: (queries) => post({ queries }) }
}

export const flink = { createTable, start, startSql }
