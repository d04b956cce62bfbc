// The state records, queued messages and DynamoDB items that a deployment finds when it replaces a release.
import { randomBytes, randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { truncate, writeFile } from 'node:fs/promises'
import { describe, expect } from 'vitest'
import { range, rowsWith } from '../support/test-table.ts'
import { releases, today } from './support/builds.ts'
import { upgradeTests } from './support/upgrade.ts'

const DAILY_BYTES = 100_000

async function tableWith(stack, files, options) {
  const table = await stack.createTable(options)
  await table.appendMany(files)
  return table
}

const pointerOf = (table) => table.ports.catalog.currentLocation(table.name)
const stateOf = async (stack) => (await stack.record('table')).json
const status = (stack, build, ...args) => build.json('status', '--state-table', stack.config.stateTable, ...args)

/** Delivers the event of the table's last commit, and returns the runs that it starts. */
const notify = async (stack, build, table) => stack.deliver(build, [stack.eventOf(await pointerOf(table))])

/** Expects today's `firn status` to say all that the old one says, and returns it. */
async function sameStatus({ stack, old }) {
  const [before, after] = await Promise.all([old, today].map((build) => status(stack, build)))
  // An array must keep its length, and each object its keys and values.
  expect(after).toMatchObject(before)
  return after.tables[0]
}

/** Returns steps that `build` takes, but for one that fails with an error of this name. */
const failing =
  (stack, build, step, errorName = 'Error') =>
  async (name, payload) => {
    if (name === step) throw Object.assign(new Error('planted by the test'), { name: errorName })
    return stack.invoke(build, name, payload)
  }

describe.each(releases)('what $name left in the stack', (release) => {
  describe('state records', () => {
    const test = upgradeTests(release, { dailyBytes: String(DAILY_BYTES) })

    test('a lease keeps a second run out, and a pending evaluation is queued at the finish', async ({ stack, old }) => {
      const table = await tableWith(stack, 5)
      const [input] = await notify(stack, old, table)
      expect(await stack.schedule(old)).toEqual([])

      expect(await sameStatus({ stack, old })).toMatchObject({ state: 'running', runId: JSON.parse(input).run.id })
      expect(await notify(stack, today, table)).toEqual([])
      expect(await stack.execute(input, today)).toBe('succeeded')
      expect(stack.queue.map((body) => JSON.parse(body))).toMatchObject([{ table: table.name, trigger: 'schedule' }])
    })

    test('the history of runs goes on', async ({ stack, old }) => {
      const properties = { 'firn.expiry.older-than': '0s', 'tag.automatic-creation': 'batch' }
      const table = await stack.createTable({ properties })
      const ids = []
      for (const build of [old, old, today]) {
        if (ids.length === 2) await sameStatus({ stack, old })
        await table.appendMany(5, { from: ids.length * 15 })
        const [input] = await stack.schedule(build)
        expect(await stack.execute(input, build)).toBe('succeeded')
        ids.unshift(JSON.parse(input).run.id)
      }
      expect((await status(stack, today)).tables[0].runs.map(({ id }) => id)).toEqual(ids)
      expect(await table.ids()).toEqual(range(0, 45))
    })

    for (const [paused, step, state] of [
      ['table', 'plan', 'paused'],
      ['partition', 'rewrite', 'failing'],
    ]) {
      test(`a paused ${paused} waits until --run-now, and its failures go on counting`, async ({ stack, old }) => {
        await tableWith(stack, 5, { partitionBy: 'region' })
        const [first] = await stack.schedule(old)
        expect(await stack.execute(first, failing(stack, old, step))).not.toBe('succeeded')

        expect(await sameStatus({ stack, old })).toMatchObject({ state, skipped: [{ until: expect.any(String) }] })
        expect(await stack.schedule(today)).toEqual([])
        await status(stack, today, 'db.events', '--run-now')
        const [second] = await stack.deliver(today)
        await stack.execute(second, failing(stack, today, step))
        // With the pause ended, only the streaks record has the first failure.
        expect(stack.metrics.at(-1).FailuresInARow).toBe(2)
      })
    }

    test('a quarantined file stays out of the next run', async ({ stack, old }) => {
      const table = await stack.createTable()
      const [damaged] = await table.appendMany(6)
      const bytes = await table.ports.store.read(damaged.path)
      await truncate(damaged.path, 10)
      const [first] = await stack.schedule(old)
      expect(await stack.execute(first, old)).toContain(damaged.path)

      expect((await sameStatus({ stack, old })).skipped[0].reason).toContain(damaged.path)
      // Sound again, so that nothing but the record keeps it out.
      await writeFile(damaged.path, bytes)
      await table.appendMany(5, { from: 18 })
      const [second] = await stack.schedule(today)
      expect(await stack.execute(second, today)).toBe('succeeded')
      const paths = (await table.dataFiles()).map(({ path }) => path)
      expect(paths).toContain(damaged.path)
      expect(paths.length).toBeLessThanOrEqual(3)
      expect(await table.ids()).toEqual(range(0, 33))
    })

    test('a group that ran out of memory is planned in halves', async ({ stack, old }) => {
      const table = await tableWith(stack, 10)
      const [input] = await stack.schedule(old)
      const firstRound = failing(stack, old, 'rewrite', 'Runtime.OutOfMemory')
      let rounds = 0
      await stack.execute(input, (name, payload) => {
        if (name === 'plan') rounds++
        return rounds === 1 ? firstRound(name, payload) : stack.invoke(today, name, payload)
      })
      expect(await table.dataFiles()).toHaveLength(2)
      expect(await table.ids()).toEqual(range(0, 30))
    })

    test('pending counts are added to, until a run is due', async ({ stack, old }) => {
      const table = await tableWith(stack, 3, { partitionBy: 'region' })
      expect(await stack.schedule(old)).toEqual([])
      const [[partition]] = (await stateOf(stack)).outlook.pending

      await table.append(rowsWith([9]))
      expect(await notify(stack, today, table)).toEqual([])
      // A full plan would have left exact counts.
      const pending = [[partition, 4, expect.any(Number), 0]]
      expect((await stateOf(stack)).outlook).toMatchObject({ isExact: false, pending })
      await table.append(rowsWith([10]))
      expect(await notify(stack, today, table)).toHaveLength(1)
    })

    test('the next sweep deletes the orphan that was marked, and only marks a new one', async ({ stack, old }) => {
      const properties = {
        'firn.orphans.older-than': '0s',
        'firn.orphans.allow-recent': 'true',
        'firn.orphans.interval': '0s',
      }
      const table = await tableWith(stack, 1, { properties })
      const orphans = []
      for (const build of [old, today]) {
        orphans.push((await table.dataFile(rowsWith([9]))).path)
        const [input] = await stack.schedule(build)
        expect(await stack.execute(input, build)).toBe('succeeded')
      }
      expect(orphans.map(existsSync)).toEqual([false, true])
    })

    test("a folder's record routes a write, or puts off the next listing", async ({ stack, old }) => {
      const table = await tableWith(stack, 4)
      const stray = stack.eventOf(`${stack.warehouse}/other/metadata/00001-${randomUUID()}.metadata.json`)
      const folders = async () => (await stack.records()).filter(({ kind }) => kind === 'folder')
      await notify(stack, old, table)
      await table.append(rowsWith([12]))
      const event = stack.eventOf(await pointerOf(table))
      await stack.deliver(today, [event]).then((runs) => expect(runs).toHaveLength(1))
      await stack.deliver(old, [stray])
      const before = await folders()
      expect(before).toHaveLength(2)

      await stack.deliver(today, [event, stray])
      // A listing of the catalog would have written them again.
      expect(await folders()).toEqual(before)
    })

    test("the day's budget stays spent", async ({ stack, old }) => {
      const table = await stack.createTable()
      for (const id of range(0, 5))
        await table.append(rowsWith([id], 'eu', randomBytes(DAILY_BYTES / 5).toString('hex')))
      const [input] = await stack.schedule(old)
      expect(await stack.execute(input, old)).toBe('succeeded')

      await table.appendMany(5, { from: 5 })
      const runs = await stack.schedule(today)
      const isSameDay = (await stack.record('budget')).json.day === new Date().toISOString().slice(0, 10)
      expect(runs).toHaveLength(isSameDay ? 0 : 1)
    })

    const MESSAGES = {
      'the schedule': ({ stack, old }) => stack.invoke(old, 'schedule', {}),
      async 'status --run-now'({ stack, old }) {
        await stack.schedule(old)
        await status(stack, old, 'db.events', '--run-now')
      },
      async "a run's finish"({ stack, old }, table) {
        await table.appendMany(5)
        const [input] = await notify(stack, old, table)
        await notify(stack, old, table)
        await stack.execute(input, old)
      },
      'a write that came before its commit': ({ stack, old }) =>
        stack.deliver(old, [
          stack.eventOf(`${stack.warehouse}/db/events/metadata/00099-${randomUUID()}.metadata.json`),
        ]),
    }
    for (const [sender, send] of Object.entries(MESSAGES)) {
      test(`the message from ${sender} starts a run`, async ({ stack, old }) => {
        const table = await stack.createTable()
        await send({ stack, old }, table)
        expect(stack.queue).toHaveLength(1)
        const { trigger = 'write' } = JSON.parse(stack.queue[0])

        await table.appendMany(5, { from: 15 })
        const runs = await stack.deliver(today)
        expect(runs.map((input) => JSON.parse(input).run)).toMatchObject([{ table: table.name, trigger }])
        expect(stack.queue).toEqual([])
      })
    }
  })

  describe('observing only', () => {
    upgradeTests(release, { observeOnly: 'true' })('status shows the work that was found', async ({ stack, old }) => {
      const properties = {
        'tag.automatic-creation': 'batch',
        'firn.expiry.older-than': '0s',
        'firn.orphans.enabled': 'true',
      }
      await tableWith(stack, 5, { properties })
      expect(await stack.schedule(old)).toEqual([])
      expect(await sameStatus({ stack, old })).toMatchObject({
        state: 'observed',
        lastLook: { observed: { files: 5 } },
      })
    })
  })
})
