import { expect, test } from 'vitest'
import { withAdoptedFolder } from '../../../shared/policy/import.ts'
import { finishStep } from '../../../shared/workflow/steps/finish.ts'
import { locationsIn } from '../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'
import { createWorld, MINUTE } from './world.ts'

const HOME = 's3://lake/wh/db.db/t'
const DAY = 24 * 60 * MINUTE

test.each([
  ['s3://lake/wh/hive/t', false, 'kept'],
  [`${HOME}/data/hive`, false, 'kept'],
  [`${HOME}/data/hive`, true, 'deleted'],
  ['s3://raw/hive/t', true, 'deleted'],
  ['s3://beyond/hive/t', true, 'kept'],
])('unattended, files adopted in %s (owned: %s) are compacted and %s', async (folder, isOwned, fate) => {
  const world = await createWorld({ settings: { 'firn.expiry.older-than': '5m', 'firn.orphans.enabled': 'true' } })
  const { ports } = world
  ports.deployment.dataFolders = ['s3://raw']
  const properties = { ...withAdoptedFolder(new Map(), folder), 'firn.import.owns-files': String(isOwned) }
  const table = await TestTable.create({ ports, name: 'db.t', location: HOME, properties })
  const adopted = range(0, 5).map((id) => `${folder}/00000${id}_0`)
  for (const [id, path] of adopted.entries()) {
    const file = await table.dataFile(rowsWith([id]))
    await ports.store.write(path, await ports.store.read(file.path))
    await table.commit([{ ...file, path }])
  }
  const waiting = `${folder}/not-yet-imported`
  await ports.store.write(waiting, Buffer.from('x'))

  for (let run = 0; run < 3; run++) {
    world.passTime(8 * DAY)
    expect(await world.look('db.t', 'schedule')).toMatchObject({ outcome: 'started' })
    expect((await finishStep(ports, await world.playRound(world.started.at(-1)))).failure).toBeUndefined()
  }
  expect(await table.ids()).toEqual(range(0, 5))
  expect(await locationsIn(ports.store, folder)).toEqual([...(fate === 'kept' ? adopted : []), waiting])
  // The files that were copied above were orphans.
  const own = (await locationsIn(ports.store, `${HOME}/data`)).filter((path) => !path.startsWith(folder))
  expect(own).toEqual((await table.dataFiles()).map(({ path }) => path))
})
