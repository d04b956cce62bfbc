import { afterAll, expect, test } from 'vitest'
import { deployStack } from './support/deploy.ts'
import { checkDoctor } from './support/doctor-checks.ts'
import { tryFirn } from './support/firn.ts'
import { startMiniStack } from './support/index.ts'

const ministack = await startMiniStack()
afterAll(() => ministack.stop())

test('before the first deployment, the doctor asks for a bootstrap', async () => {
  await ministack.createBucket('lake')
  const { code, stdout } = await tryFirn(['doctor', 's3://lake/tables', '--catalog', 'glue'], ministack.env)
  expect([code, ...stdout.match(/^FAILED +[\w-]+/gm)], stdout).toEqual([1, 'FAILED   bootstrap'])
  expect(stdout).toMatch(/^ok +catalog glue/m)
})

test('the doctor passes a deployed stack, leaves nothing behind, and names each planted fault', async () => {
  const context = {
    prefix: 'warehouse',
    eventDelaySeconds: 1,
    include: 'sales.*',
    'firn.compaction.min-input-files': 50,
  }
  await checkDoctor(ministack, await deployStack(ministack, context))
}, 400_000)
