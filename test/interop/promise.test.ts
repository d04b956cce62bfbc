// firn's safety guarantees on irregular tables, which other engines write and check.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { formatJson, parseJson } from '../../shared/iceberg/metadata/json.ts'
import { twoRegions, WRONG_TABLES } from '../shared/data/deletes/wrong-tables.ts'
import { folderPorts } from '../support/run-firn.ts'
import { startRestServer } from './support/catalog-servers.ts'
import { firn, pyiceberg, scratchFolder, spark, tryFirn } from './support/index.ts'
import { createPaimonTable, startPaimonJava } from './support/paimon.ts'
import { offlineEnv } from './support/processes.ts'
import { appendRows, tableProperties } from './tables/sql.ts'

const { name: catalog, warehouse } = await spark.hadoopCatalog()
const rest = await startRestServer({
  warehouse: `file://${scratchFolder('warehouse')}`,
  s3Endpoint: offlineEnv.AWS_ENDPOINT_URL,
})
afterAll(() => rest.stop())

const NOW = ['--older-than', '0s']
const EAGER = [...NOW, '--min-input-manifests', '2']
const maintain = async (...args) => (await firn(['maintain', ...args])).tables[0]
const idsOf = async (table, options) =>
  (await spark.read(table, options)).map(({ id }) => Number(id)).sort((a, b) => a - b)
const upTo = (count) => [...Array(count).keys()]

function newTable() {
  const name = `t${crypto.randomUUID().slice(0, 8)}`
  return { name: `db.${name}`, table: `${catalog}.db.${name}`, folder: join(warehouse, 'db', name) }
}

async function sixFiles(properties = {}, named = newTable()) {
  await spark.sql(
    `CREATE TABLE ${named.table} (id bigint, p int) USING iceberg PARTITIONED BY (p) ${tableProperties(properties)}`,
  )
  await appendRows(named.table, 'id, 0', Array(6).fill(2))
  return named
}

const KEEP_A_DELETE_FILE = /two files' rows under another|^equal path bounds/

test.each(WRONG_TABLES)(
  'with %s, Spark and PyIceberg each read after maintenance what they read before',
  async (fault, spoil) => {
    const { table: name, folder } = newTable()
    const { table, files } = await twoRegions({ ports: await folderPorts(), location: folder })
    await spoil(table, files)
    // An engine may refuse such a table, or a part of it.
    const answers = async () => {
      const location = await table.ports.catalog.currentLocation(folder)
      const all = []
      for (const where of [undefined, "region = 'eu'", "region = 'us'", 'id < 60']) {
        for (const read of [() => spark.read(name, { where }), () => pyiceberg.read(location, { where })])
          all.push(await read().catch(() => 'refused'))
      }
      return all
    }
    const before = await answers()
    expect(before.filter((answer) => answer !== 'refused').length).toBeGreaterThan(2)
    const { compaction } = await maintain(folder, ...EAGER, '--orphans-older-than', '0s', '--allow-recent')
    expect(await answers()).toEqual(before)
    expect(compaction).toMatchObject({ filesRemoved: 5, deleteFilesRemoved: 0 })
    // A disputed delete file that the other partition's commit would have dropped is named as well.
    const kept = KEEP_A_DELETE_FILE.test(fault) ? (await table.deleteFiles()).map(({ path }) => path) : []
    expect(compaction.leftAlone.map(({ subject }) => subject)).toEqual(['region=eu', ...kept])
  },
)

describe('files that are needed', () => {
  /** Answers as Glue's REST endpoint does. */
  async function startLikeGlue() {
    const server = createServer(async (request, response) => {
      const reply = await fetch(rest.endpoint + request.url)
      const body = parseJson(await reply.text())
      if (body.metadata) {
        const { statistics, 'partition-statistics': _, ...others } = body.metadata
        body.metadata = { ...others, 'metadata-log': [], 'statistics-files': statistics }
      }
      response.writeHead(reply.status, { 'content-type': 'application/json' }).end(formatJson(body))
    })
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
    onTestFinished(() => server.close())
    return `http://127.0.0.1:${server.address().port}`
  }

  test("orphan removal through a catalog with incomplete replies deletes what Spark's would, except other engines' files", async () => {
    const restCatalog = await spark.addCatalog({ type: 'rest', uri: rest.endpoint })
    const { name } = newTable()
    const table = `${restCatalog}.${name}`
    const call = (procedure) => spark.sql(`CALL ${restCatalog}.system.${procedure}('${name}')`)
    await spark.sql(`CREATE NAMESPACE IF NOT EXISTS ${restCatalog}.db`)
    await sixFiles({}, { table })
    // Whatever Java names in the metadata folder becomes an orphan: first manifests and statistics, then their snapshots.
    for (const id of [12, 13]) {
      await appendRows(table, 'id, 0', [1], id)
      for (const procedure of ['rewrite_manifests', 'compute_table_stats', 'compute_partition_stats'])
        await call(procedure)
    }
    await spark.python('load_table(table).expireSnapshots().expireOlderThan(2**62).cleanExpiredFiles(False).commit()', {
      table,
    })
    const folder = join((await spark.metadataLocation(table)).replace(/^file:/, ''), '..')
    const dremio = join(folder, 'dremio-partitionStatsMetadata-1.json')
    writeFileSync(dremio, '{}')
    const sparksOrphans = await spark.python(
      `
      action = iceberg.spark.actions.SparkActions.get().deleteOrphanFiles(load_table(table)).olderThan(2**62)
      return list(action.deleteWith(jvm.java.util.stream.Stream.builder()).execute().orphanFileLocations())`,
      { table },
    )
    const namesOf = (paths) => paths.map((path) => path.split('/').at(-1)).sort()
    const expected = namesOf(sparksOrphans).filter((each) => !each.startsWith('dremio'))
    for (const kind of [/^snap-/, /-m0\.avro$/, /^optimized-m-/, /\.stats$/, /^partition-stats-/])
      expect(expected).toContainEqual(expect.stringMatching(kind))

    const report = await firn(['remove-orphans', name, '--catalog', await startLikeGlue(), ...NOW, '--allow-recent'])
    expect(namesOf(report.files)).toEqual(expected)
    expect([existsSync(dremio), namesOf(report.leftAlone.map(({ subject }) => subject))]).toEqual([
      true,
      namesOf([dremio]),
    ])
    expect(await idsOf(table)).toEqual(upTo(14))
  })

  test.each([
    ['table-location', 'db.db/t'],
    ['hadoop-catalog', 'iceberg/db/t'],
  ])("Paimon's own Iceberg metadata (%s) is changed by no job, through a catalog", async (storage, home) => {
    const java = await startPaimonJava()
    onTestFinished(() => java.stop())
    const paimon = await createPaimonTable({ 'metadata.iceberg.storage': storage })
    const rows = upTo(6).map((id) => `${id},day${id},value`)
    for (const row of rows) await java.call('write', paimon.location, row)
    const folder = join(paimon.warehouse, home, 'metadata')
    const { name } = newTable()
    const where = [name, '--catalog', rest.endpoint]
    const version = readFileSync(join(folder, 'version-hint.text'), 'utf8').trim()
    await firn(['register', name, join(folder, `v${version}.metadata.json`), '--catalog', rest.endpoint])

    const listing = () => readdirSync(paimon.warehouse, { recursive: true }).sort()
    const before = listing()
    for (const [job, ...flags] of [
      ['compact', '--rewrite-all'],
      ['expire', ...NOW],
      ['remove-orphans', ...NOW, '--allow-recent'],
      ['maintain', ...EAGER],
    ]) {
      const { stdout, stderr } = await tryFirn([job, ...where, ...flags])
      expect(stdout + stderr, job).toContain('is a Paimon table')
    }
    expect([listing(), await java.call('read', paimon.location)]).toEqual([before, rows])
  })

  test('Spark gets the rows of a damaged file back from the history that maintain kept', async () => {
    const { name, table, folder } = await sixFiles()
    const [{ id: sound }] = await spark.sql(`SELECT cast(snapshot_id as string) id FROM ${table}.refs`)
    await firn(['compact', folder])
    writeFileSync((await spark.files(table))[0]['file-path'], 'garbage'.repeat(100))
    await appendRows(table, 'id, 0', Array(5).fill(1), 12)
    for (const flags of [[], ['--min-input-files', '100']])
      expect(await tryFirn(['maintain', folder, ...NOW, ...flags])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('damaged'),
      })

    await spark.sql(`CALL ${catalog}.system.rollback_to_snapshot('${name}', ${sound})`)
    expect(await maintain(folder, ...NOW)).toMatchObject({ outcome: 'done', compaction: { filesRemoved: 6 } })
    expect(await idsOf(table)).toEqual(upTo(12))
  })
})

describe('writers beside firn maintain', () => {
  test('Spark publishes one audit branch again and again, and the table is compacted in between', async () => {
    const { name, table, folder } = await sixFiles({ 'write.wap.enabled': 'true' })
    await spark.sql(`ALTER TABLE ${table} CREATE BRANCH audit`)
    for (const firstId of [12, 17]) {
      await maintain(folder, ...EAGER)
      await appendRows(`${table}.branch_audit`, 'id, 0', Array(5).fill(1), firstId)
      expect((await maintain(folder, ...EAGER)).compaction.leftAlone[0].reason).toContain('the branch audit')
      await spark.sql(`CALL ${catalog}.system.fast_forward('${name}', 'main', 'audit')`)
      expect((await maintain(folder, ...EAGER)).compaction.outcome).toBe('committed')
    }
    expect([await idsOf(table), (await spark.files(table)).length]).toEqual([upTo(22), 1])
  })

  const stage = (statement) =>
    spark.python(
      `
      session = spark.newSession()
      for key, value in settings.items(): session.conf.set(key, value)
      session.sql(statement)`,
      {
        statement,
        settings: {
          'spark.wap.id': 'nightly',
          'spark.sql.sources.partitionOverwriteMode': 'dynamic',
          [`spark.sql.catalog.${catalog}`]: 'org.apache.iceberg.spark.SparkCatalog',
          [`spark.sql.catalog.${catalog}.type`]: 'hadoop',
          [`spark.sql.catalog.${catalog}.warehouse`]: warehouse,
        },
      },
    )

  test('Spark publishes a staged overwrite after other commits and an eager expiry', async () => {
    const { name, table, folder } = await sixFiles({ 'write.wap.enabled': 'true' })
    await stage(`INSERT OVERWRITE ${table} VALUES (0, 0)`)
    await appendRows(table, 'id, 1', [1, 1], 1)
    expect((await maintain(folder, ...EAGER)).expiry.outcome).toBe('expired')
    await spark.sql(`REFRESH TABLE ${table}`, `CALL ${catalog}.system.publish_changes('${name}', 'nightly')`)
    expect(await idsOf(table)).toEqual(upTo(3))
  })

  test('Spark publishes a staged delete, which only an unmoved main allows', async () => {
    const { name, table, folder } = await sixFiles({ 'write.wap.enabled': 'true' })
    await stage(`DELETE FROM ${table} WHERE id = 11`)
    expect((await maintain(folder, ...EAGER)).compaction.leftAlone[0].reason).toContain('wap.id nightly')
    await spark.sql(`CALL ${catalog}.system.publish_changes('${name}', 'nightly')`)
    expect((await maintain(folder, ...EAGER)).compaction.outcome).toBe('committed')
    expect(await idsOf(table)).toEqual(upTo(11))
  })

  test('a PyIceberg job that keeps its table upserts twelve times, and is compacted once it has stopped', async () => {
    const { name } = newTable()
    const where = [name, '--catalog', rest.endpoint]
    const python = (code, n = 0) => {
      const rows = 'rows = pa.table({"id": [n - 1, n], "v": [n, n]})'
      return pyiceberg.python(`${rows}\n${code}`, { name, uri: rest.endpoint, n })
    }
    await python(
      'from pyiceberg.catalog.rest import RestCatalog\ncatalog = RestCatalog("rest", uri=uri)\n' +
        'catalog.create_namespace_if_not_exists("db")\nstate[name] = catalog.create_table(name, rows.schema)',
    )
    for (let n = 1; n <= 12; n++) {
      await python('state[name].upsert(rows, ["id"])', n)
      await maintain(...where, ...NOW)
    }
    expect((await maintain(...where)).compaction.leftAlone[0].reason).toContain('copy-on-write')
    expect((await maintain(...where, '--copy-on-write-window', '1ms')).compaction.filesAdded).toBe(1)
    const rows = await python('return state[name].refresh().scan().to_arrow().sort_by("id").to_pylist()')
    expect(rows).toEqual(upTo(13).map((id) => ({ id, v: Math.min(id + 1, 12) })))
  })

  test("one MERGE of Spark's is followed by a compaction", async () => {
    const { table, folder } = await sixFiles()
    await spark.sql(`MERGE INTO ${table} t USING (SELECT 11 id) s ON t.id = s.id WHEN MATCHED THEN DELETE`)
    expect((await maintain(folder)).compaction.outcome).toBe('committed')
    expect(await idsOf(table)).toEqual(upTo(11))
  })
})
