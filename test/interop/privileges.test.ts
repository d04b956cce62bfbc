// The rest of test/infra/privileges.test.ts. It needs no peer, but each case starts a stack of its own.
import { expect, test } from 'vitest'
import { startFakeGlue } from '../adapters/fake-glue.ts'
import { COMMITS, deploy, doEveryKindOfWork, expectExactFit, OLD_NAMES, PARTITIONS } from '../infra/audited-stack.ts'

test('with path-based tables, there is no gap and no unused grant', async () => {
  const world = await deploy({ catalog: 'hadoop' })
  await doEveryKindOfWork(world)
  expectExactFit(world, world.needs(), [OLD_NAMES])
})

test('nor with Glue', async () => {
  const world = await deploy({ catalog: 'glue' }, (await startFakeGlue()).endpoint)
  await doEveryKindOfWork(world)
  expectExactFit(world, world.needs(), [OLD_NAMES])
})

test('a stack that only observes says what is due, and has no right to change a table', async () => {
  const world = await deploy({ observeOnly: 'true' })
  const table = await world.createTable('events', {})
  await world.sendStrayMessages()
  await world.append(table, COMMITS)
  await world.schedule()
  expect(world.logs.findLast((line) => line.table === table)).toMatchObject({
    outcome: 'observed',
    files: COMMITS * PARTITIONS,
  })
  expect(world.stack.executions).toEqual([])
  // To end a run that was under way when the stack was changed.
  const toFinish = ['GetItem', 'PutItem', 'DeleteItem'].map((action) => `finish dynamodb:${action} StateTable`)
  expectExactFit(world, world.needs(), [...toFinish, 'finish sqs:SendMessage Queue'])
})
