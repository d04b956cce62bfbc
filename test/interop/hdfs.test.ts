// The command and the library on a real HDFS, with Spark and Paimon as its writers. hdfs-store.test.ts has the contracts.
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { startMetastore } from './support/catalog-servers.ts'
import { firnScript } from './support/firn.ts'
import { startHdfs } from './support/hdfs.ts'
import { childEnv, firn, spark, waitFor } from './support/index.ts'
import { repoRoot, run } from './support/install.ts'
import { operations } from './support/judges.ts'
import { startPaimonJava } from './support/paimon.ts'
import { startProcess } from './support/processes.ts'
import { keepWriting, MERGE_ON_READ } from './tables/busy-writer.ts'
import { expectImportCreates } from './tables/imported.ts'
import { expectHistoryJobs, expectRewrites, WITH_DELETES } from './tables/in-a-catalog.ts'
import { catalogOn, expectSpelling, filesBelow, ordersOn, recordedLocations } from './tables/on-hdfs.ts'
import { ORDER_ROW } from './tables/orders.ts'
import { reachableFiles } from './tables/reachable.ts'
import { appendRows } from './tables/sql.ts'

const hdfs = await startHdfs()
const [metastore, httpFs] = await Promise.all([startMetastore({ hdfs }), hdfs.startHttpFs()])
afterAll(() => Promise.all([metastore, httpFs, hdfs].map((server) => server.stop())))

const SIZES = { sizes: [30, 30, 30] }
const pathOf = (location) => location.slice(location.indexOf('/user/'))
const livePaths = async (table) => (await spark.files(table)).map((file) => pathOf(file['file-path']))

/** Makes every file old, so that only a reference saves it. The orphan must go, and no file that Java reaches. */
async function expectOnlyOrphansGo(orders, removeOrphans = () => orders.run('remove-orphans')) {
  const needed = await reachableFiles(orders.table)
  const orphan = await orders.plantOrphan(await filesBelow(hdfs, orders.path))
  expect((await removeOrphans()).files.map(pathOf)).toContain(orphan)
  expect((await orders.stored()).sort()).toEqual(needed)
  await hdfs.dfs('-test', '-f', `${orders.path}/metadata/version-hint.text`)
}

describe('beside Spark', () => {
  /** Compacts, expires and removes an orphan. Each must commit or delete, as Spark and Hadoop's shell see it. */
  async function maintain(orders, writer, ...flags) {
    const inputs = (await livePaths(orders.table)).filter((path) => path.includes('country=cn'))
    const compaction = await orders.run('compact', '--rewrite-all', ...flags)
    expect(compaction).toMatchObject({ outcome: 'committed' })
    const snapshots = await spark.sql(`SELECT string(snapshot_id) AS id, operation FROM ${orders.table}.snapshots`)
    expect(snapshots).toContainEqual({ id: compaction.snapshotIds[0], operation: 'replace' })
    await expectSpelling(orders.table, 'hdfs://nnha')

    const olderThan = (await writer.commits(2)).toISOString()
    expect(await orders.run('expire', '--older-than', olderThan)).toMatchObject({ outcome: 'expired', filesFailed: 0 })
    const orphan = await orders.plantOrphan()
    expect((await orders.run('remove-orphans')).files).toEqual([`hdfs://nnha${orphan}`])
    const stored = await filesBelow(hdfs, orders.path)
    expect(inputs).not.toEqual([])
    expect(stored.filter((path) => [orphan, ...inputs].includes(path))).toEqual([])
  }

  /** A relay to the active NameNode. `reached` resolves at the first matching request, which waits for `release`. */
  async function holdAt(pattern, release) {
    const active = await hdfs.active()
    const relay = await startFaultServer(`http://${active.http}`)
    onTestFinished(relay.stop)
    const reached = new Promise((resolve) =>
      relay.strike(
        (call) => pattern.test(call.url),
        (call) => resolve(0) ?? release().then(call.pass),
      ),
    )
    const standby = hdfs.namenodes.find((node) => node !== active)
    return { reached, flags: ['--namenode', `nnha=${relay.endpoint},http://${standby.http}`] }
  }

  test('a Hadoop-catalog table and a Hive table lose no commit, through a failover in the middle of two runs', async () => {
    const tables = await Promise.all([
      ordersOn(hdfs, MERGE_ON_READ),
      ordersOn(hdfs, { ...MERGE_ON_READ, metastore, name: 'busy' }),
    ])
    const writers = tables.map(keepWriting)
    onTestFinished(() => Promise.allSettled(writers.map((writer) => writer.stop())))
    const onBoth = (work) => Promise.all(tables.map((orders, i) => work(orders, writers[i], i)))
    await onBoth((_, writer) => writer.commits(2))
    await onBoth((orders, writer) => maintain(orders, writer))

    // One run is about to commit, and the other to write a data file.
    const first = await hdfs.active()
    const holds = await Promise.all(
      [/op=RENAME.*\.metadata\.json/, /\/data\/.*op=CREATE/].map((pattern) => holdAt(pattern, () => handedOver)),
    )
    const handedOver = Promise.all(holds.map((hold) => hold.reached)).then(async () => {
      await hdfs.standBy(first.id)
      // The runs go on while neither NameNode is active.
      setTimeout(() => hdfs.activate(hdfs.namenodes.find((node) => node !== first).id), 1500)
    })
    await onBoth((orders, writer, i) => maintain(orders, writer, ...holds[i].flags))
    expect(hdfs.namenodes.filter((node) => node !== first)).toEqual([await hdfs.active()])

    await onBoth(async (orders, writer) => {
      await writer.stop()
      expect(writer.deleted.length).toBeGreaterThan(2)
      await writer.expectAll()
      await expectSpelling(orders.table, 'hdfs://nnha')
    })
  })
})

describe('every command', () => {
  test('on a path-based table', async () => {
    const orders = await ordersOn(hdfs, WITH_DELETES)
    await expectRewrites(orders)
    await orders.run('set', 'firn.expiry.retain-last=7')
    const properties = await spark.sql(`SHOW TBLPROPERTIES ${orders.table}`)
    expect(properties).toContainEqual({ key: 'firn.expiry.retain-last', value: '7' })
    await expectSpelling(orders.table, 'hdfs://nnha')
    await orders.check(() => expectHistoryJobs(orders, orders.stored))
  })

  test('register, after which Spark and firn both commit through the metastore', async () => {
    const orders = await ordersOn(hdfs, SIZES)
    const inHive = (...args) => firn([...args, '--catalog', metastore.uri], hdfs.env)
    await inHive('register', 'moved.t', await spark.metadataLocation(orders.table))
    const table = `${await catalogOn(hdfs, { type: 'hive', uri: metastore.uri })}.moved.t`
    expect(await inHive('compact', 'moved.t', '--rewrite-all')).toMatchObject({ outcome: 'committed' })
    expect(await spark.read(table)).toEqual(await spark.read(orders.table))
    await appendRows(table, ORDER_ROW, [5], orders.count)
    expect((await operations(table)).slice(-2)).toEqual(['replace', 'append'])
    await expectSpelling(table, 'hdfs://nnha')
  })

  test('import, which creates a table by its path and in the metastore', async () => {
    const { table, path } = await ordersOn(hdfs, { sizes: [1] })
    const access = { env: hdfs.env, sparkOnly: true }
    await expectImportCreates(`${table}_imported`, `hdfs://nnha${path}_imported`, { ...access, flags: [] })
    const inHive = `${await catalogOn(hdfs, { type: 'hive', uri: metastore.uri })}.fresh.t`
    await expectImportCreates(inHive, 'fresh.t', { ...access, flags: ['--catalog', metastore.uri] })
    await expectSpelling(inHive, 'hdfs://nnha')
  })

  test('maintain and watch on a warehouse, with files that span blocks', async () => {
    const orders = await ordersOn(hdfs, SIZES)
    const wide = orders.table.replace(/t$/, 'wide')
    await spark.sql(`CREATE TABLE ${wide} (id long, digest string) USING iceberg`)
    await appendRows(wide, 'id, sha2(string(id), 512)', [20_000, 20_000])
    const digest = () => spark.sql(`SELECT count(*), bit_xor(xxhash64(id, digest)) FROM ${wide}`)
    const before = await digest()
    expect((await spark.files(wide))[0]['file-size-in-bytes']).toBeGreaterThan(1 << 20)

    const warehouse = `hdfs://nnha${orders.root}`
    const { tables } = await firn(['maintain', warehouse, '--min-input-files', '2'], hdfs.env)
    expect(tables).toMatchObject([{ outcome: 'done' }, { outcome: 'done' }])
    expect([await spark.files(orders.table), await spark.files(wide)]).toMatchObject([[{}], [{}]])
    expect(await digest()).toEqual(before)

    const flags = ['--interval', '1s', '--min-input-files', '2']
    const watch = await startProcess('watch', process.execPath, [firnScript, 'watch', warehouse, ...flags], {
      env: hdfs.env,
      isReady: () => true,
    })
    onTestFinished(watch.stop)
    await waitFor('the first listing', () => watch.log().includes('Watching 2 tables'))
    await orders.append()
    await waitFor('a compaction', () => watch.log().includes(`${warehouse}/db/t: compacted 2 files`))
    expect(await spark.files(orders.table)).toHaveLength(1)
    await orders.expectAll()
  })

  test('the library, with `namenode` in place of a conf dir', async () => {
    const orders = await ordersOn(hdfs, SIZES)
    const options = { namenode: hdfs.namenodes.map((node) => `http://${node.http}`).join() }
    const script = `const { connect } = await import('iceberg-firn')
      const [firn, table] = [await connect(${JSON.stringify(options)}), 'hdfs://nnha${orders.path}']
      const compaction = await firn.compact(table, { rewriteAll: true })
      const expiry = await firn.expire(table, { policy: { 'firn.expiry.older-than': '1ms' } })
      console.log(compaction.outcome, expiry.outcome)`
    const env = childEnv({ HADOOP_USER_NAME: 'firn', HADOOP_CONF_DIR: undefined })
    const { stdout } = await run(process.execPath, ['--input-type=module', '-e', script], { env, cwd: repoRoot })
    expect(stdout).toBe('committed expired\n')
    expect(await operations(orders.table)).toEqual(['replace'])
    await orders.expectAll()
  })

  test("tags and rollback, on Paimon's table", async () => {
    const paimon = await startPaimonJava(hdfs.env)
    onTestFinished(() => void paimon.stop())
    const table = `hdfs://nnha${await hdfs.folder()}/db.db/t`
    await paimon.call('create', table)
    await paimon.call('write', table, '1,a,old', '2,b,old')
    await firn(['tag', 'create', table, 'before', '--retain', '7d'], hdfs.env)
    await paimon.call('write', table, '1,a,new')
    await paimon.call('tag', table, 'after')
    expect(await paimon.call('read', table)).toEqual(['1,a,new', '2,b,old'])
    expect(await paimon.call('read', table, 'before')).toEqual(['1,a,old', '2,b,old'])

    const report = await firn(['rollback', table, '--to', 'before', '--yes'], hdfs.env)
    expect(report).toMatchObject({ outcome: 'committed', tagsDeleted: ['after'] })
    expect(await paimon.call('read', table)).toEqual(['1,a,old', '2,b,old'])
    await paimon.call('write', table, '2,b,later')
    await firn(['tag', 'delete', table, 'before'], hdfs.env)
    expect(await paimon.call('tags', table)).toEqual([])
    expect(await paimon.call('read', table)).toEqual(['1,a,old', '2,b,later'])
  })
})

describe('spellings', () => {
  test.each([
    ['hdfs://HOST:PORT', (node) => `hdfs://${node.rpc}`],
    ['webhdfs://', (node) => `webhdfs://${node.http}`],
    ['swebhdfs://', (node) => `swebhdfs://${node.https}`],
    ['HttpFS', () => `webhdfs://${httpFs.address}`],
  ])('a table that is named through %s keeps its own', async (_, prefixOf) => {
    const orders = await ordersOn(hdfs, SIZES)
    const named = prefixOf(await hdfs.active()) + orders.path
    expect(await orders.runAs(named, 'inspect')).toMatchObject({ table: expect.stringContaining(orders.path) })
    expect(await orders.runAs(named, 'compact', '--rewrite-all')).toMatchObject({ outcome: 'committed' })
    await expectSpelling(orders.table, 'hdfs://nnha')
    await expectOnlyOrphansGo(orders, () => orders.runAs(named, 'remove-orphans'))
    await orders.append()
    await orders.expectAll()
  })

  test.each([
    ['no scheme', ''],
    ['no nameservice', 'hdfs://'],
    ['a port after the nameservice', 'hdfs://nnha:8020'],
  ])('a table whose warehouse has %s', async (_, prefix) => {
    const orders = await ordersOn(hdfs, { ...WITH_DELETES, prefix })
    await spark.sql(`UPDATE ${orders.table} SET weight = id / 8 WHERE id % 7 = 0`)
    await expectOnlyOrphansGo(orders)
    expect(await orders.run('compact', '--rewrite-all')).toMatchObject({ outcome: 'committed', filesAdded: 2 })
    expect(await orders.expire(1)).toMatchObject({ outcome: 'expired', filesFailed: 0 })
    await expectOnlyOrphansGo(orders)
    await orders.append()
    await orders.expectAll()
  })

  test.each([
    ['WebHDFS', () => 'hdfs://nnha'],
    ['HttpFS', () => `webhdfs://${httpFs.address}`],
  ])('names that a URL must escape reach their files through %s', async (_, prefixOf) => {
    const orders = await ordersOn(hdfs, { folder: 'a b+c%20d;e=雪&f?g#h', partitionedBy: 'country', sizes: [] })
    const countries = `array('a b', 'a+b', '100%', 'a%2Fb/c', '12:30', '雪;?#&', NULL)[id % 7]`
    await appendRows(orders.table, `id, ${countries}, 'c', 12.50, id / 8, NULL`, [14, 14])
    const before = await spark.read(orders.table)
    const run = (...args) => orders.runAs(prefixOf() + orders.path, ...args)
    await expectOnlyOrphansGo(orders, () => run('remove-orphans'))
    expect(await run('compact', '--rewrite-all')).toMatchObject({ filesRemoved: 14, filesAdded: 7 })
    expect(await run('expire', '--older-than', '1ms')).toMatchObject({ outcome: 'expired', filesFailed: 0 })
    expect((await orders.stored()).filter((file) => file.endsWith('.parquet'))).toHaveLength(7)
    expect(await spark.read(orders.table)).toEqual(before)
  })

  test('a table that was written under a host and then under the nameservice loses no file', async () => {
    const byHost = `hdfs://${(await hdfs.active()).rpc}`
    const orders = await ordersOn(hdfs, { ...SIZES, prefix: byHost, properties: MERGE_ON_READ.properties })
    const table = `${await catalogOn(hdfs, { type: 'hadoop', warehouse: `hdfs://nnha${orders.root}` })}.db.t`
    // A Hadoop catalog cannot move a table, but new data files follow this property.
    await spark.sql(
      `ALTER TABLE ${table} SET TBLPROPERTIES ('write.data.path' = 'hdfs://nnha${orders.path}/data')`,
      `INSERT OVERWRITE DIRECTORY 'hdfs://nnha${orders.path}/imported' USING parquet
        SELECT * FROM (SELECT ${ORDER_ROW} FROM range(90, 100, 1, 1)) AS orders (id, country, customer, amount, weight, ts)`,
      `CALL ${table.split('.')[0]}.system.add_files('db.t', 'parquet.\`hdfs://nnha${orders.path}/imported\`')`,
    )
    await hdfs.dfs('-rm', `${orders.path}/imported/_SUCCESS`)
    await appendRows(table, ORDER_ROW, [10], 100)
    await spark.sql(`DELETE FROM ${table} WHERE id IN (3, 93, 103)`)
    const prefixes = (await recordedLocations(table)).map((location) => location.split('/user/')[0])
    expect(new Set(prefixes)).toEqual(new Set([byHost, 'hdfs://nnha']))

    await orders.check(async () => {
      expect(await orders.expire(1)).toMatchObject({ outcome: 'expired', filesFailed: 0 })
      await expectOnlyOrphansGo(orders)
      const before = await recordedLocations(table)
      const compaction = await orders.run('compact', '--rewrite-all')
      expect(compaction).toMatchObject({ outcome: 'committed', filesRemoved: 5, rowsPurged: 3 })
      // Spark cannot open the old spelling once that NameNode stands by.
      await spark.sql(`REFRESH TABLE ${table}`)
      const added = (await recordedLocations(table)).filter((location) => !before.includes(location))
      expect(new Set(added.map((location) => location.split('/user/')[0]))).toEqual(new Set(['hdfs://nnha']))
      // Expiry leaves files in another spelling than the table's. Orphan removal takes those in data and metadata.
      const { leftAlone } = await orders.expire(1)
      expect(leftAlone.map((file) => file.subject)).toContainEqual(expect.stringContaining('/imported/part-'))
      await hdfs.dfs('-rm', `${orders.path}/imported/part-*`)
      await expectOnlyOrphansGo(orders)
    })
  })
})
