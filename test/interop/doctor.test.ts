// lake.test.ts runs the doctor on a deployed stack.
import { afterAll, expect, test } from 'vitest'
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
