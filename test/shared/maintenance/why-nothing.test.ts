// Each way of doing nothing. Where a report names flags, the real command line parses them and the job must then act.
import { describe, expect, test } from 'vitest'
import { createProgram } from '../../../cli/program.ts'
import { compactTable } from '../../../shared/maintenance/compaction/run.ts'
import { expireSnapshots } from '../../../shared/maintenance/expiry/expire.ts'
import { inspectTable } from '../../../shared/maintenance/inspect/inspect.ts'
import { maintainTable } from '../../../shared/maintenance/maintain.ts'
import { rewriteManifests } from '../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'

const HOUR = 3_600_000
const compaction = (settings) =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [`firn.compaction.${name}`, String(value)]))

/** A table with this many files in each region. */
async function tableOf(counts, properties = {}) {
  const table = await TestTable.create({ properties, partitionBy: counts.length > 1 ? 'region' : undefined })
  for (const [i, count] of counts.entries()) await table.appendMany(count, { region: `r${i}`, from: i * 1000 })
  return table
}

function expectParsed({ advice, flags }) {
  const program = createProgram()
  const [, name] = /, firn ([a-z-]+) would/.exec(advice)
  program.commands.find((command) => command.name() === name).action(() => {})
  program.parse([name, 'table', ...flags], { from: 'user' })
}

/** Expects a job to do nothing for this reason, and to do something once its advice is followed. */
async function expectWhy(job, table, request, cause, reason, flags) {
  const run = (more) => job(table.ports, { table: table.name, deleteScope: { pathBased: true }, ...request, ...more })
  const { outcome, whyNothing } = await run()
  expect({ outcome, ...whyNothing }).toMatchObject({ outcome: 'nothing', cause, reason: expect.stringMatching(reason) })
  expect(whyNothing.flags?.join(' ')).toEqual(flags)
  if (flags === undefined) return whyNothing
  expectParsed(whyNothing)
  const rows = await table.ids()
  const overrides = { ...request.overrides, ...whyNothing.policy }
  expect((await run({ overrides, rewriteAll: flags.includes('--rewrite-all') })).outcome).toMatch(
    /committed|expired|removed/,
  )
  expect(await table.ids()).toEqual(rows)
  return whyNothing
}

describe('compaction', () => {
  test.each([
    [[], {}, 'empty', /no data files/, undefined],
    [
      [12, 3],
      { 'min-input-files': 20 },
      'few-small-files',
      /^the fullest partition has 12 small files, and min-input-files is 20/,
      '--min-input-files 12',
    ],
    [
      [2, 2, 2],
      {},
      'few-small-files',
      /2 small files, and min-input-files is 5 \(6 small files lie in 3 partitions/,
      '--min-input-files 2',
    ],
    [[1], {}, 'lone-small-files', /the only small file/, '--rewrite-all'],
    [[1, 1, 1], { 'min-input-files': 1 }, 'lone-small-files', /3 partitions have 1 small file each/, '--rewrite-all'],
    [
      [6],
      { 'min-file-size-bytes': 10 },
      'no-small-files',
      /of 6 data files .* min-file-size-bytes \(10 B\)/,
      '--rewrite-all',
    ],
    [
      [6],
      { 'max-file-group-input-files': 1 },
      'group-limit',
      /max-file-group-input-files is 1/,
      '--max-file-group-input-files 6',
    ],
    [
      [6],
      { 'max-file-group-size-bytes': 10 },
      'group-limit',
      /max-file-group-size-bytes is 10 B/,
      '--max-file-group-size-bytes 1MB',
    ],
    [
      [3],
      { 'max-files-to-rewrite': 1 },
      'few-small-files',
      /min-input-files is 5; max-files-to-rewrite is 1/,
      '--min-input-files 3 --max-files-to-rewrite 3',
    ],
  ])('%j files under %j: %s', async (counts, settings, ...expected) => {
    await expectWhy(compactTable, await tableOf(counts, compaction(settings)), {}, ...expected)
  })

  test('two files that would merge into two', async () => {
    const table = await tableOf([])
    const target = Math.round((await table.appendMany(2))[0].size / 0.6)
    await table.setProperties(compaction({ 'target-file-size-bytes': target }))
    await expectWhy(
      compactTable,
      table,
      {},
      'no-gain',
      /would give as many/,
      '--min-input-files 2 --target-file-size-bytes 1MB',
    )
  })

  test('a filter that matches nothing, or too little', async () => {
    const table = await tableOf([6, 2])
    await expectWhy(
      compactTable,
      table,
      { where: "region = 'x'" },
      'no-match',
      /none of its 8 data files .* region = 'x'/,
    )
    await expectWhy(
      compactTable,
      table,
      { where: "region = 'r1'" },
      'few-small-files',
      /--where selects.* 2 small/,
      '--min-input-files 2',
    )
  })

  test('a large file with few deleted rows', async () => {
    const table = await tableOf([], compaction({ 'min-file-size-bytes': 10 }))
    const file = await table.append(rowsWith(range(0, 100)))
    await table.commit([await table.positionDeleteFile([file, [1]])])
    await expectWhy(
      compactTable,
      table,
      {},
      'few-deletes',
      /delete-ratio-threshold \(0.3\)/,
      '--delete-file-threshold 1',
    )
  })

  test('a table or files that firn cannot rewrite get no flag', async () => {
    await expectWhy(compactTable, await tableOf([6], { 'write.format.default': 'orc' }), {}, 'left-alone', /is orc/)
    const table = await tableOf([])
    for (const id of [1, 2]) await table.commit([{ ...(await table.dataFile(rowsWith([id]))), format: 'LANCE' }])
    await expectWhy(compactTable, table, {}, 'left-alone', /it is LANCE/)
  })
})

describe('expiry', () => {
  async function aged(count, ageMs, properties) {
    const table = await tableOf([count], properties)
    table.ports.clock.advance(ageMs)
    return table
  }

  test.each([
    [0, 0, {}, 'empty', /no snapshots/, undefined],
    [1, 240, {}, 'only-current', /only snapshot/, undefined],
    [3, 50, {}, 'too-young', /^the oldest of 3 snapshots is 2d 2h old, and older-than is 5d$/, '--older-than 1d'],
    [3, 0, {}, 'too-young', /older-than is 5d/, '--older-than 0s'],
    [
      3,
      240,
      { 'history.expire.min-snapshots-to-keep': '10' },
      'retain-last',
      /3 snapshots, and retain-last is 10/,
      '--retain-last 2',
    ],
    [
      3,
      2,
      { 'firn.expiry.retain-last': '3' },
      'too-young',
      /older-than is 5d; .*retain-last is 3/,
      '--older-than 1h --retain-last 2',
    ],
  ])('%i snapshots of %i hours under %j: %s', async (count, hours, properties, ...expected) => {
    await expectWhy(expireSnapshots, await aged(count, hours * HOUR, properties), {}, ...expected)
  })

  test("a tag, and a branch's own retention, which no flag overrules", async () => {
    const table = await aged(2, 240 * HOUR)
    const [first, head] = (await table.load()).snapshots.keys()
    await table.setRef('audit', first, { type: 'tag' })
    const { advice } = await expectWhy(expireSnapshots, table, {}, 'kept', /1 by the tag audit/)
    expect(advice).toMatch(/firn tag delete.*"audit"/)
    const ruled = await aged(2, 240 * HOUR)
    await ruled.setRef('main', head, { type: 'branch', 'min-snapshots-to-keep': 5 })
    expect((await expectWhy(expireSnapshots, ruled, {}, 'kept', /2 by the retention/)).advice).toMatch(
      /its own retention/,
    )
  })

  test("a reader's position and a writer's checkpoint come with their risk", async () => {
    const table = await aged(3, 240 * HOUR)
    await table.setProperties({ 'firn.expiry.keep-from': String([...(await table.load()).snapshots.keys()][0]) })
    expect((await expectWhy(expireSnapshots, table, {}, 'keep-from', /keep-from is/, '--keep-from ')).advice).toMatch(
      /safe only if/,
    )

    const streamed = await tableOf([])
    await streamed.append(rowsWith([0]), { summary: { 'flink.job-id': 'j', 'flink.max-committed-checkpoint-id': '1' } })
    await streamed.appendMany(2, { from: 1 })
    streamed.ports.clock.advance(6 * 24 * HOUR)
    const why = await expectWhy(
      expireSnapshots,
      streamed,
      {},
      'checkpoint',
      /checkpoint-retention is 7d/,
      '--checkpoint-retention 3d',
    )
    expect(why.advice).toMatch(/safe only if/)
  })

  test("maintain counts a snapshot's age from its replacement", async () => {
    const table = await aged(1, 240 * HOUR, { 'firn.expiry.enabled': 'true' })
    await table.appendMany(1, { from: 9 })
    table.ports.clock.advance(2 * HOUR)
    const why = await expectWhy(
      expireSnapshots,
      table,
      { automatic: true },
      'too-young',
      /10d 2h old.*was replaced/,
      '--older-than 1h',
    )
    expect(why.advice).toMatch(/firn maintain would .* safe only if no query/)
  })
})

describe('orphan removal', () => {
  async function withStray(path, hours) {
    const table = await tableOf([1])
    await table.ports.store.write(`${table.name}/${path}`, Buffer.from('x'))
    table.ports.clock.advance(hours * HOUR)
    return table
  }

  test.each([
    ['data/_hidden', 100, {}, 'all-referenced', /refers to every file/, undefined],
    [
      'data/stray',
      50,
      {},
      'too-young',
      /^the oldest of 1 unreferenced file is 2d 2h old, and older-than is 3d$/,
      '--older-than 1d',
    ],
    ['data/stray', 2, {}, 'too-young', /2h old/, '--older-than 1h --allow-recent true'],
    ['data/stray', 30, { automatic: true }, 'too-young', /1d 6h old/, '--orphans-older-than 1d'],
    ['notes.txt', 2, {}, 'left-alone', /at any age: it is in neither/, undefined],
    ['notes.txt', 100, {}, 'left-alone', /left 1 unreferenced file alone/, undefined],
  ])('%s of %i hours, %j: %s', async (path, hours, request, ...expected) => {
    await expectWhy(removeOrphans, await withStray(path, hours), request, ...expected)
  })
})

describe('a rewrite of manifests', () => {
  test.each([
    [0, {}, 'empty', /no manifest/, undefined],
    [1, {}, 'no-gain', /only 1 manifest/, '--rewrite-all'],
    [
      3,
      { automatic: true },
      'few-manifests',
      /3 manifests could be rewritten, and min-input-manifests is 100/,
      '--min-input-manifests 3',
    ],
    [
      3,
      { overrides: { 'firn.manifests.min-input-manifests': '4' } },
      'few-manifests',
      /is 4/,
      '--min-input-manifests 3',
    ],
    [3, { automatic: true, settings: { 'firn.manifests.enabled': 'false' } }, 'off', /enabled is false/, undefined],
  ])('%i manifests, %j: %s', async (count, request, ...expected) => {
    await expectWhy(rewriteManifests, await tableOf([count]), request, ...expected)
  })

  test('a spec that has none', async () => {
    const table = await tableOf([2])
    await expectWhy(rewriteManifests, table, { specId: await table.repartition('region') }, 'no-match', /spec 1/)
  })
})

test('maintain says which jobs are off, and their `policy` turns them on', async () => {
  const table = await tableOf([6], { 'firn.compaction.enabled': 'false', 'firn.orphans.enabled': 'false' })
  const request = { table: table.name, deleteScope: { pathBased: true } }
  const { whyNothing } = await maintainTable(table.ports, request)
  expect(whyNothing).toMatchObject({
    compaction: { reason: 'firn.compaction.enabled is false' },
    expiry: { reason: 'neither firn.expiry.older-than nor firn.expiry.enabled is set' },
    orphans: { reason: 'firn.orphans.enabled is false' },
  })
  const overrides = Object.assign({}, ...Object.values(whyNothing).map(({ policy }) => policy))
  expect(await maintainTable(table.ports, { ...request, overrides })).toMatchObject({
    compaction: { outcome: 'committed' },
    expiry: { whyNothing: { cause: 'too-young' } },
    orphans: { outcome: 'nothing' },
  })
})

test('inspect explains each job that is not due, and no other', async () => {
  const table = await tableOf([3])
  const inspect = async (more) => (await inspectTable(table.ports, { table: table.name, ...more })).whyNothing
  expect(await inspect({ orphans: true })).toMatchObject({
    compaction: { flags: ['--min-input-files', '3'] },
    manifests: { cause: 'few-manifests' },
    expiry: { cause: 'too-young' },
    orphans: { cause: 'all-referenced' },
  })
  expect((await inspect({ overrides: compaction({ 'min-input-files': 3 }) })).compaction).toBeUndefined()
})
