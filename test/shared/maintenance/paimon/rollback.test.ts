import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { FileStore } from '../../../../shared/adapters/files/file-store.ts'
import { rollbackPaimonTable } from '../../../../shared/maintenance/paimon/rollback.ts'
import { PaimonTable } from '../../../../shared/paimon/table.ts'
import { intercept } from '../../../support/ports.ts'
import { runFirn } from '../../../support/run-firn.ts'
import { testTable } from './support.ts'

/** Six snapshots, with the tags t1, t2 and t5. Those that expired have left their changelogs. */
async function history(earliest, place = {}) {
  const t = await testTable({}, place)
  for (let id = 1; id <= 6; id++) {
    await t.commit({ add: [`f${id}`] })
    if ([1, 2, 5].includes(id)) await t.tag(`t${id}`)
    if (id < earliest) await t.put(`changelog/changelog-${id}`, await t.text(`snapshot/snapshot-${id}`))
  }
  await t.expireBefore(earliest)
  return t
}

const rollBack = (t, table = t.table, confirm = async () => true) =>
  rollbackPaimonTable(table, t.clock, { target: { name: 't2' }, confirm })

/** How Paimon finds the latest snapshot: it does not check that the hinted one exists. */
async function latestForPaimon(t) {
  const [hint, ids] = [Number(await t.text('snapshot/LATEST')), await t.table.ids('snapshot')]
  return ids.includes(hint + 1) ? ids.at(-1) : hint
}

test.each([1, 3, 4])(
  'cut short at any step, from earliest snapshot %i, it is readable and can be run again',
  async (earliest) => {
    let cuts = 0
    for (let isDone = false; !isDone; cuts++) {
      const t = await history(earliest)
      let steps = 0
      const step = (real, ...args) => (steps++ < cuts ? real(...args) : Promise.reject(new Error('cut')))
      const failing = new PaimonTable(intercept(t.store, { write: step, delete: step }), t.location)
      isDone = await rollBack(t, failing).then(Boolean, (error) => void expect(error.message).toMatch('--to t2'))

      const latest = await latestForPaimon(t)
      expect(await t.table.ids('snapshot')).toContain(latest)
      for (const { snapshot } of await t.table.tags()) expect(snapshot.id).toBeLessThanOrEqual(latest)

      expect((await rollBack(t)).outcome).toBe(isDone ? 'nothing' : 'committed')
      expect(await t.table.ids('snapshot')).toEqual(earliest === 1 ? [1, 2] : [2])
      expect(await t.table.ids('changelog')).toEqual(earliest === 1 ? [] : [1, 2])
      expect([await t.text('snapshot/EARLIEST'), await t.text('snapshot/LATEST')]).toEqual([
        earliest === 1 ? '1' : '2',
        '2',
      ])
      expect(await t.tagNames()).toEqual(['t1', 't2'])
    }
    expect(cuts).toBeGreaterThan(6)
  },
)

test('changes nothing if it is declined, a writer is at work, or the target is broken', async () => {
  const t = await history(4)
  await expect(rollBack(t, t.table, async () => false)).rejects.toThrow('nothing was rolled back')
  await expect(rollBack(t, t.table, () => t.commit({}).then(() => true))).rejects.toThrow('stop its writers')
  await t.store.delete([`${t.location}/bucket-0/f1`])
  await expect(rollBack(t)).rejects.toThrow('its file f1 is missing')
  await t.store.delete([`${t.location}/manifest/delta-2`])
  await expect(rollBack(t)).rejects.toThrow('cannot be read')
  expect(await t.table.ids('snapshot')).toEqual([4, 5, 6, 7])
  expect(await t.tagNames()).toEqual(['t1', 't2', 't5'])
})

test('the command lists what would go, needs --yes, and refuses other jobs', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'firn-paimon-'))
  onTestFinished(() => rm(folder, { recursive: true }))
  const t = await history(1, { location: `${folder}/db.db/t`, store: new FileStore() })
  await t.put('consumer/consumer-etl', '{"nextSnapshot":6}')
  const before = await t.paths()

  const unasked = await runFirn(['rollback', t.location, '--to', '2'])
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/3 to 6.*"t5".*"etl".*--yes/s) })
  const refused = await runFirn(['remove-orphans', t.location])
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('is a Paimon table') })
  expect((await runFirn(['inspect', folder, '--json'])).json().paimon).toMatchObject([{ latest: { dataFiles: 6 } }])
  expect(await t.paths()).toEqual(before)
})
