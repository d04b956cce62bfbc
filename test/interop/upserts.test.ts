// firn beside Flink's upsert sink. They share Java's DynamoDB catalog, since a path-based table is not safe between writers.
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startDynalite } from '../support/dynalite.ts'
import { firn, flink, pyiceberg, scratchFolder, spark, tryFirn, waitFor } from './support/index.ts'
import { expectSameRows, operations } from './support/judges.ts'
import { deleteFilesOf, SOLE_MAINTAINER } from './tables/deletes.ts'

const WRITING_MS = 120_000
const TABLES = [
  { name: 'db.v2', properties: { 'format-version': 2 }, flags: [] },
  { name: 'db.v3', properties: { 'format-version': 3 }, flags: [], sink: 'IcebergSink' },
  // Here a few checkpoints add up to a large file, whose equality deletes then become vectors.
  {
    name: 'db.converted',
    properties: { 'format-version': 3, ...SOLE_MAINTAINER },
    flags: ['--min-file-size-bytes', '6KB'],
  },
]

const dynalite = await startDynalite()
afterAll(() => dynalite.stop())
const env = { AWS_ENDPOINT_URL_DYNAMODB: dynalite.endpoint }
const properties = {
  'catalog-impl': 'org.apache.iceberg.aws.dynamodb.DynamoDbCatalog',
  'io-impl': 'org.apache.iceberg.hadoop.HadoopFileIO',
  'dynamodb.endpoint': dynalite.endpoint,
  warehouse: scratchFolder('warehouse'),
}
const catalog = await spark.addCatalog(properties)
const compactArgs = (name, flags) => ['compact', name, '--catalog', 'dynamodb', ...flags]

const reports = new Map(TABLES.map(({ name }) => [name, []]))
let model = []

const checkpointsOf = async (name) =>
  (await operations(`${catalog}.${name}`)).filter((operation) => operation !== 'replace').length

async function compactBeside(job) {
  for (const end = Date.now() + WRITING_MS; Date.now() < end; ) {
    for (const { name, flags } of TABLES) {
      const { stdout, stderr } = await tryFirn([...compactArgs(name, flags), '--json'], env)
      expect(stdout, stderr).toContain('"outcome"')
      reports.get(name).push(JSON.parse(stdout))
      job.assertHealthy()
    }
  }
  // Leaves work for the runs that follow the writer.
  for (const { name } of TABLES) {
    const seen = await checkpointsOf(name)
    await waitFor('another checkpoint', async () => (await checkpointsOf(name)) > seen)
  }
}

beforeAll(async () => {
  await spark.sql(`CREATE NAMESPACE ${catalog}.db`)
  for (const { name, properties } of TABLES) await flink.createTable(`${catalog}.${name}`, { properties })
  const job = await flink.start({ catalog: properties, tables: TABLES.map(({ name, sink }) => ({ name, sink })) })
  try {
    await compactBeside(job)
    model = await job.finish()
  } finally {
    await job.stop()
  }
})

describe.each(TABLES)('after two minutes of upserts into $name', ({ name, flags }) => {
  const table = `${catalog}.${name}`

  test('nine in ten of the runs that had work have landed, between the checkpoints', async () => {
    const withWork = reports.get(name).filter(({ groups }) => groups.length > 0)
    const landed = withWork.filter(({ outcome, dropped }) => outcome === 'committed' && dropped.length === 0)
    const history = await operations(table)
    const checkpoints = await checkpointsOf(name)
    console.info(`${name}: ${landed.length} of ${withWork.length} runs landed beside ${checkpoints} checkpoints`)
    expect(withWork.length).toBeGreaterThanOrEqual(5)
    expect(landed.length / withWork.length).toBeGreaterThanOrEqual(0.9)
    expect(withWork.filter(({ outcome }) => outcome === 'failed' || outcome === 'unknown')).toEqual([])
    expect(history.length - checkpoints).toBe(withWork.flatMap(({ snapshotIds }) => snapshotIds).length)
    // A busy machine skips checkpoints.
    expect(checkpoints).toBeGreaterThan(WRITING_MS / 3000)
    expect(landed.some(({ deleteFilesAdded }) => deleteFilesAdded > 0)).toBe(flags.length > 0)
  })

  test("Spark reads the writer's own model", async () => {
    expect(model.length).toBeGreaterThan(1000)
    expectSameRows(await spark.read(table), model)
  })

  test.each([
    ['a plain run', 'plain', []],
    ['--rewrite-all', 'all', [...flags, '--rewrite-all']],
  ])('%s leaves no delete file, and nothing for the next run', async (_, suffix, flags) => {
    const twinName = `${name}_${suffix}`
    const twin = `${catalog}.${twinName}`
    await spark.sql(`CALL ${catalog}.system.register_table('${twinName}', '${await spark.metadataLocation(table)}')`)
    const kinds = new Set((await deleteFilesOf(twin)).map(({ content }) => content))
    expect(kinds).toEqual(new Set(['equality-deletes', 'position-deletes']))

    expect(await firn(compactArgs(twinName, flags), env)).toMatchObject({ outcome: 'committed' })
    expect(await deleteFilesOf(twin)).toEqual([])
    expectSameRows(await spark.read(twin), model)
    expectSameRows(await pyiceberg.read(await spark.metadataLocation(twin)), model)
    expect(await firn(compactArgs(twinName, []), env)).toMatchObject({ outcome: 'nothing' })
  })
})
