// The rest of test/infra/privileges.test.ts. Here iam-simulate judges the calls as well.
import { expect, onTestFinished, test } from 'vitest'
import { withKey } from '../infra/audit.ts'
import {
  COMMITS,
  deploy,
  doEveryKindOfWork,
  doTrimming,
  expectExactFit,
  OLD_NAMES,
  PARTITIONS,
} from '../infra/audited-stack.ts'
import { glueRestNeeds } from '../infra/relay.ts'
import { startFakeGlue } from '../shared/adapters/fake-glue.ts'
import { startFakeRest } from '../shared/adapters/fake-rest.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { deniedOf } from './support/iam.ts'

async function expectAllowedAndNeeded(world, needs, excuses = []) {
  expectExactFit(world, needs, excuses)
  expect(await deniedOf(world.stack.resources, needs)).toEqual([])
}

test('with path-based tables, no permission is missing or unused', async () => {
  const world = await deploy({ catalog: 'hadoop' })
  await doEveryKindOfWork(world)
  await expectAllowedAndNeeded(world, world.needs(), OLD_NAMES)
})

test('with Glue, no permission is missing or unused', async () => {
  const world = await deploy({ catalog: 'glue' }, (await startFakeGlue()).endpoint)
  await doEveryKindOfWork(world)
  await expectAllowedAndNeeded(world, world.needs(), OLD_NAMES)
})

test('the same with a REST catalog, whose secret is in no log', async () => {
  const secrets = await startFaultServer()
  onTestFinished(secrets.stop)
  secrets.handle = (call) => call.reply(200, JSON.stringify({ SecretString: '{"token": "hunter2"}' }))
  const rest = await startFakeRest({
    read: (location) => world.ports.store.read(location),
    write: (location, bytes) => world.ports.store.write(location, bytes),
  })
  const world = await deploy({ catalog: rest.endpoint, catalogSecret: 'lake' }, secrets.endpoint)
  await doEveryKindOfWork(world)
  await expectAllowedAndNeeded(world, world.needs())
  expect(JSON.stringify(world.logs)).not.toContain('hunter2')
})

test("with Glue's REST endpoint, Lake Formation, and data under a key in another region, every call is allowed", async () => {
  const key = 'arn:aws:kms:eu-west-1:123456789012:key/1234'
  const rest = await startFakeRest({
    read: (location) => world.ports.store.read(location),
    write: (location, bytes) => world.ports.store.write(location, bytes),
  })
  const world = await deploy({ catalog: rest.endpoint, sigv4: 'glue', dataLocations: 's3://far/data', kmsKeys: key })
  await doEveryKindOfWork(world)
  await doTrimming(world, 'afar', { 'write.data.path': 's3://far/data/afar' })
  const far = world.needs().filter(({ resource }) => resource.startsWith('far/'))
  const needs = [...world.needs(), ...withKey(far, key), ...glueRestNeeds(rest.calls, world.stack.warehouse)]
  expect(needs.map(({ who, action }) => `${who} ${action}`)).toEqual(
    expect.arrayContaining([
      'plan lakeformation:GetDataAccess',
      'commit glue:UpdateTable',
      'rewrite kms:GenerateDataKey',
    ]),
  )
  expect(await deniedOf(world.stack.resources, needs)).toEqual([])

  // The judge can refuse.
  const beyond = [
    { who: 'plan', action: 'glue:UpdateTable', resource: 'table/db/events' },
    { who: 'commit', action: 's3:DeleteObject', resource: 'far/data/afar/a.parquet' },
    { who: 'rewrite', action: 'kms:Decrypt', resource: key },
  ]
  expect(await deniedOf(world.stack.resources, beyond)).toHaveLength(3)
})

test('a stack that only observes says what is due, and has no right to change a table', async () => {
  const world = await deploy({ observeOnly: 'true' })
  const table = await world.createTable('events', {})
  await world.sendStrayMessages()
  await world.append(table, COMMITS)
  await world.schedule()
  expect(world.logs.findLast((line) => line.table === table && line.event === 'look')).toMatchObject({
    outcome: 'observed',
    files: COMMITS * PARTITIONS,
  })
  expect(world.stack.executions).toEqual([])
  // It needs this to end a run that was in progress when the stack was changed.
  const toFinish = ['GetItem', 'PutItem', 'DeleteItem'].map((action) => `finish dynamodb:${action} StateTable`)
  await expectAllowedAndNeeded(world, world.needs(), [...toFinish, 'finish sqs:SendMessage Queue'])
})
