import { cp, readdir, readFile, writeFile } from 'node:fs/promises'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { credentials, firn, region, scratchFolder, startMinio, tryFirn } from './support/index.ts'
import { createPaimonTable, startPaimonJava } from './support/paimon.ts'

const UTC = { TZ: 'UTC' }
let java: Awaited<ReturnType<typeof startPaimonJava>>
beforeAll(async () => {
  java = await startPaimonJava()
})
afterAll(() => java?.stop())

async function copyOf(folder) {
  const copy = `${await scratchFolder()}/db.db/t`
  await cp(folder, copy, { recursive: true })
  return copy
}

const filesIn = async (folder) => (await readdir(folder, { recursive: true })).sort()

async function tagUpdateAndRollBack(table, env = {}) {
  await table.write('1,a,old', '2,b,old')
  await firn(['tag', 'create', table.location, 'before', '--retain', '7d'], env)
  await table.write('1,a,new')
  await table.python('table.create_tag("after")')
  expect(await table.read()).toEqual(['1,a,new', '2,b,old'])
  expect(await table.read('before')).toEqual(['1,a,old', '2,b,old'])

  const report = await firn(['rollback', table.location, '--to', 'before', '--yes'], env)
  expect(report).toMatchObject({ outcome: 'committed', snapshotsDeleted: ['2'], tagsDeleted: ['after'] })
  expect(await table.read()).toEqual(['1,a,old', '2,b,old'])
  await table.write('2,b,later')
  expect(await table.read()).toEqual(['1,a,old', '2,b,later'])
  expect(await table.python('return table.list_tags()')).toEqual(['before'])
}

test('pypaimon reads through a tag, and writes on after a rollback', async () => {
  const table = await createPaimonTable()
  await tagUpdateAndRollBack(table)
  expect(await java.call('read', table.location, 'before')).toEqual(['1,a,old', '2,b,old'])
  expect((await firn(['inspect', table.location])).latest).toMatchObject({ snapshotId: '2', dataFiles: 3 })

  await table.python('table.create_tag("theirs", time_retained="1d")')
  const { tags } = await firn(['tag', 'list', table.location])
  expect(tags[1]).toMatchObject({ name: 'theirs', snapshotId: '2', timeRetainedMs: 86_400_000 })
  expect(await firn(['tag', 'delete', table.location, 'theirs'])).toMatchObject({ filesDeleted: 0 })
  expect(await table.python('return table.list_tags()')).toEqual(['before'])
})

test('the same on S3', async () => {
  const minio = await startMinio()
  try {
    await minio.createBucket('lake')
    const catalog = {
      warehouse: 's3://lake/paimon',
      'fs.s3.endpoint': minio.endpoint,
      'fs.s3.region': region,
      'fs.s3.accessKeyId': credentials.accessKeyId,
      'fs.s3.accessKeySecret': credentials.secretAccessKey,
      'fs.s3.path.style.access': 'true',
    }
    await tagUpdateAndRollBack(await createPaimonTable({}, catalog), minio.env)
  } finally {
    await minio.stop()
  }
})

/** Java's tags one, two and three, on snapshots that have expired. Partition b is the same in all. */
async function tableWithExpiredTags() {
  const { location } = await createPaimonTable({ 'deletion-vectors.enabled': 'true' })
  await java.call('write', location, '9,b,kept')
  for (const name of ['one', 'two', 'three']) {
    await java.call('write', location, `1,a,${name}`)
    await java.call('tag', location, name, ...(name === 'two' ? ['PT36H'] : []))
  }
  await java.call('write', location, '1,a,four')
  await java.call('expire', location)
  return location
}

test("the list is Java's $tags, and a deletion leaves the files that Java's leaves", async () => {
  const ours = await tableWithExpiredTags()
  await firn(['tag', 'create', ours, 'mine', '--retain', '90m'], UTC)
  const listed = (await firn(['tag', 'list', ours], UTC)).tags
  const timeOf = (text) => (text === 'null' ? undefined : new Date(`${text}Z`).toISOString())
  const expected = (await java.call('tags', ours)).map((row) => {
    const [name, snapshotId, schemaId, committed, rows, created, retained] = row.split(',')
    const timeRetainedMs = { PT36H: 129_600_000, PT1H30M: 5_400_000 }[retained]
    const times = { committedAt: timeOf(committed), createTime: timeOf(created)?.slice(0, -1), timeRetainedMs }
    return { name, snapshotId, schemaId: Number(schemaId), rows: Number(rows), ...times }
  })
  expect(expected.map(({ timeRetainedMs }) => timeRetainedMs)).toEqual([5_400_000, undefined, undefined, 129_600_000])
  const byName = listed.map(({ retainedUntil, ...row }) => row).sort((a, b) => a.name.localeCompare(b.name))
  expect(byName).toEqual(expected)

  const theirs = await copyOf(ours)
  for (const name of ['two', 'one', 'three']) {
    expect(await java.call('read', ours, name)).toEqual([`1,a,${name}`, '9,b,kept'])
    const report = await firn(['tag', 'delete', ours, name])
    expect(report).toMatchObject({ warnings: [], leftAlone: [] })
    expect(report.filesDeleted).toBeGreaterThan(2)
    await java.call('delete-tag', theirs, name)
    expect(await filesIn(ours)).toEqual(await filesIn(theirs))
  }
  expect(await java.call('read', ours)).toEqual(['1,a,four', '9,b,kept'])
})

test('a branch keeps its files, and Java writes on after a rollback to an expired snapshot', async () => {
  const location = await tableWithExpiredTags()
  await java.call('branch', location, 'side', 'two')
  const warnings = [expect.stringContaining('the branch "side" needs snapshot')]
  expect(await firn(['tag', 'delete', location, 'two'])).toMatchObject({ filesDeleted: 0, warnings })
  expect(await java.call('read-branch', location, 'side')).toEqual(['1,a,two', '9,b,kept'])

  const unasked = await tryFirn(['rollback', location, '--to', 'one'])
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/the tag "three".*--yes/s) })
  await firn(['rollback', location, '--to', 'one', '--yes'])
  expect(await java.call('read', location)).toEqual(['1,a,one', '9,b,kept'])
  await java.call('write', location, '2,a,later')
  await java.call('expire', location)
  expect(await java.call('read', location)).toEqual(['1,a,one', '2,a,later', '9,b,kept'])
})

test('automatic tags are the ones that Java makes, and Java then has none to add', async () => {
  const source = await createPaimonTable()
  // Around the night on which Berlin's clocks go back, with quiet periods.
  const times = ['24T21:55', '24T22:05', '24T23:20', '25T00:10', '25T01:05', '25T01:40', '25T23:05', '28T09:00']
  for (const [i, time] of times.entries()) {
    await source.write(`${i},a,x`)
    const file = `${source.location}/snapshot/snapshot-${i + 1}`
    const timeMs = Date.parse(`2020-10-${time}Z`)
    const text = (await readFile(file, 'utf8')).replace(/"timeMillis": *\d+/, `"timeMillis": ${timeMs}`)
    await writeFile(file, text.replace(/,\s*"watermark": *\w+/, '').replace('{', `{"watermark": ${timeMs - 600_000},`))
  }
  const berlin = { 'tag.automatic-creation': 'process-time', 'sink.process-time-zone': 'Europe/Berlin' }
  const watermark = { 'tag.automatic-creation': 'watermark' }
  const cases = [
    berlin,
    { ...berlin, 'tag.creation-delay': '10 m', 'tag.period-formatter': 'without_dashes' },
    { ...berlin, 'tag.creation-period': 'hourly', 'tag.creation-delay': '30 m' },
    { ...berlin, 'tag.creation-period': 'two-hours', 'tag.num-retained-max': '2' },
    { ...berlin, 'tag.creation-period-duration': '45 m', 'tag.automatic-completion': 'true' },
    { ...watermark, 'tag.creation-period': 'hourly', 'tag.period-formatter': 'without_dashes_and_spaces' },
    { ...watermark, 'sink.watermark-time-zone': 'Asia/Shanghai', 'tag.create-success-file': 'true' },
  ]
  const warehouse = await scratchFolder()
  for (const [i, options] of cases.entries()) {
    const folder = `${warehouse}/db.db/t${i}`
    await cp(source.location, folder, { recursive: true })
    const schema = JSON.parse(await readFile(`${folder}/schema/schema-0`, 'utf8'))
    await writeFile(
      `${folder}/schema/schema-0`,
      JSON.stringify({ ...schema, options: { ...schema.options, ...options } }),
    )
  }
  const twins = await copyOf(warehouse)
  expect(await firn(['maintain', warehouse])).toMatchObject({ failed: 0 })

  for (const [i, options] of cases.entries()) {
    const [ours, theirs] = [warehouse, twins].map((root) => `${root}/db.db/t${i}`)
    await java.call('automatic-tags', theirs)
    const expected = await java.call('tags', theirs)
    expect(expected.length).toBeGreaterThan(1)
    expect(await java.call('tags', ours), JSON.stringify(options)).toEqual(expected)
    await java.call('automatic-tags', ours)
    expect(await filesIn(`${ours}/tag`)).toEqual(await filesIn(`${theirs}/tag`))
  }
  const again = await firn(['maintain', twins])
  expect(again.tables.map(({ tags }) => tags)).toEqual(cases.map(() => undefined))
})
