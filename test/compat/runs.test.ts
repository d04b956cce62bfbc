// A deployment replaces the functions under executions that are running, so a run can change hands after any step.
import { describe, expect } from 'vitest'
import { avroFile, field, PLAIN, recordOf } from '../support/avro-files.ts'
import { scanSnapshot } from '../support/peer-reader.ts'
import { range, rowsWith } from '../support/test-table.ts'
import { releases, today } from './support/builds.ts'
import { upgradeTests } from './support/upgrade.ts'

const REGIONS = ['eu', 'us']
const STEPS = ['plan', 'rewrite', 'rewrite', 'commit', 'housekeep', 'finish']

/** Commits five files to each region, with ids that fall from file to file. Returns the files. */
async function fill(table) {
  const files = []
  for (const region of REGIONS)
    for (const i of range(0, 5)) files.push(await table.dataFile(rowsWith([14 - i, 9 - i, 4 - i], region)))
  await table.commit(files)
  return files
}

const TABLES = {
  plain: { prepare: fill },
  'position and equality deletes': {
    async prepare(table) {
      const files = await fill(table)
      const positions = await table.positionDeleteFile([files[0], [0]], [files[1], [1, 2]])
      await table.commit([positions, await table.equalityDeleteFile(rowsWith([1, 7], 'us'))])
    },
  },
  'v3 with deletion vectors': {
    formatVersion: 3,
    async prepare(table) {
      const files = await fill(table)
      await table.commit(await table.deletionVectors([files[0], [0]], [files[1], [1, 2]]))
    },
  },
  sorted: {
    async prepare(table) {
      const byId = { 'source-id': 1, transform: 'identity', direction: 'asc', 'null-order': 'nulls-first' }
      await table.edit((json) => {
        json['sort-orders'].push({ 'order-id': 1, fields: [byId] })
        json['default-sort-order-id'] = 1
      })
      await fill(table)
    },
    async check(table) {
      const { files } = await scanSnapshot(table.ports.store, await table.json(), await table.snapshot())
      for (const { file, rows } of files) {
        expect(file.sort_order_id).toBe(1)
        expect(rows.map(({ values }) => values.id)).toEqual(range(0, 15))
      }
    },
  },
}

describe.each(releases)('a run that $name started', (release) => {
  const test = upgradeTests(release)

  /** `buildsFor` gives the builds that take a step, by its number. The reply of the last one counts. */
  async function handOver({ stack, old }, { prepare, check, formatVersion }, buildsFor) {
    const table = await stack.createTable({ partitionBy: 'region', formatVersion })
    await prepare(table)
    const rows = await table.rows({ lineage: true })
    const snapshots = (await table.json()).snapshots.length

    const [input] = await stack.schedule(old)
    const steps = []
    const outcome = await stack.execute(input, async (name, payload) => {
      let reply: unknown
      for (const build of buildsFor(steps.push(name) - 1)) reply = await stack.invoke(build, name, payload)
      return reply
    })

    expect({ outcome, steps }).toEqual({ outcome: 'succeeded', steps: STEPS })
    expect(await table.rows({ lineage: true })).toEqual(rows)
    expect(await table.dataFiles()).toHaveLength(REGIONS.length)
    expect(await table.deleteFiles()).toEqual([])
    expect((await table.json()).snapshots).toHaveLength(snapshots + 1)
    expect((await table.objects()).filter((location) => location.includes('/_firn-'))).toEqual([])
    const { lease, lastRun } = (await stack.record('table')).json
    expect(lease).toBeUndefined()
    expect(lastRun.totals).toMatchObject({ commits: 1, filesRemoved: 10, filesAdded: 2 })
    await check?.(table)
  }

  for (const [kind, table] of Object.entries(TABLES)) {
    for (const [at, step] of STEPS.entries()) {
      test(`${kind}: today's code goes on from step ${at + 1}, ${step}`, (upgrade) =>
        handOver(upgrade, table, (number) => [number < at ? upgrade.old : today]))
    }
  }

  test("today's code knows the Avro files in its plan", async ({ stack, old }) => {
    const table = await stack.createTable()
    for (const id of range(0, 5)) await table.commit([await avroFile(table, PLAIN, rowsWith([id]))])
    const key = recordOf('key', field('id', 1, 'int'))
    await table.commit([await avroFile(table, key, [{ id: 0 }], { content: 2, equalityIds: [1] })])

    const [input] = await stack.schedule(old)
    const step = (name, payload) => stack.invoke(name === 'plan' ? old : today, name, payload)
    expect(await stack.execute(input, step)).toBe('succeeded')
    expect(await table.dataFiles()).toHaveLength(1)
    expect(await table.ids()).toEqual(range(1, 5))
  })

  for (const [at, step] of STEPS.entries()) {
    test(`today's code replays step ${at + 1}, ${step}, whose reply was lost`, (upgrade) =>
      handOver(upgrade, TABLES['position and equality deletes'], (number) => [
        ...(number <= at ? [upgrade.old] : []),
        ...(number >= at ? [today] : []),
      ]))
  }
})
