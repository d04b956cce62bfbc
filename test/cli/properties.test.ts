import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { describe, expect, onTestFinished, test } from 'vitest'
import { createTable } from '../../shared/adapters/dynamodb/table.ts'
import { DynamoDbRecordStore } from '../../shared/adapters/workflow/dynamodb-record-store.ts'
import { systemClock } from '../../shared/base/clock.ts'
import { systemRandom } from '../../shared/base/random.ts'
import { memoryLimits } from '../../shared/policy/memory.ts'
import { optionGroups } from '../../shared/policy/policy.ts'
import { STACK_RECORD } from '../../shared/workflow/state/stack-record.ts'
import { tempFolder } from '../shared/adapters/contract/support.ts'
import { startDynalite } from '../support/dynalite.ts'
import { folderPorts, runFirn } from '../support/run-firn.ts'
import { TestTable } from '../support/test-table.ts'

const ports = await folderPorts()
const tableAt = (location, properties) => TestTable.create({ ports, location, properties })
const propertiesOf = async (table) => (await table.json()).properties
const [MIN, TARGET] = ['min', 'target'].map((which) => `firn.compaction.${which}-file-size-bytes`)
const AGE = 'firn.expiry.older-than'

describe('firn set and unset', () => {
  test('keep values as text, and remove a misspelt key that the table has', async () => {
    const table = await tableAt(`${tempFolder()}/a, b`, { 'firn.enabeld': 'false' })
    const note = ` x=y, 'z' "雪" $HOME \\n 😀 `
    const set = await runFirn(['set', table.name, `note=${note}`, 'empty=', 'number=007', `${AGE}=3d`])
    expect(set).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`${AGE}=3d`),
      stderr: expect.stringContaining('enabeld'),
    })
    expect((await runFirn(['unset', table.name, 'firn.enabeld', 'absent', '--json'])).json()).toMatchObject({
      outcome: 'committed',
      changes: [{ property: 'firn.enabeld', from: 'false', to: null }],
      unchanged: ['absent'],
    })
    expect(await propertiesOf(table)).toEqual({
      'write.parquet.compression-codec': 'snappy',
      note,
      empty: '',
      number: '007',
      [AGE]: '3d',
    })
  })

  test.each([
    [['set', 'firn.expiry.older-then=3d'], `the nearest is ${AGE}`],
    [['unset', 'firn.expiry.older-then'], `the nearest is ${AGE}`],
    [['set', AGE], 'is not KEY=VALUE'],
    [['set', 'a=1', 'a=2'], 'given twice'],
    [['set', 'firn.orphans.older-than=1h', '--dry-run'], 'under a day'],
  ])('exit with 2 for %j', async ([command, ...args], message) => {
    const table = await tableAt(`${tempFolder()}/t`)
    const before = await table.objects()
    expect(await runFirn([command, table.name, ...args])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    })
    expect(await table.objects()).toEqual(before)
  })

  test('change no table if one refuses the value, and go on after one that is missing', async () => {
    const root = tempFolder()
    const [a, b] = [await tableAt(`${root}/db/a`), await tableAt(`${root}/db/b`, { [MIN]: '100MB', 'firn.typo': 'x' })]
    expect(await runFirn(['set', root, `${TARGET}=64MB`])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(b.name),
    })
    expect(TARGET in (await propertiesOf(a))).toBe(false)
    const run = await runFirn(['set', `${root}/gone,${root}/*`, `${TARGET}=64MB`, '--exclude', 'db.b'])
    expect([run.code, run.stdout.trim().split('\n').at(-1)]).toEqual([1, '3 tables: 1 changed, 1 excluded, 1 failed.'])
    expect((await propertiesOf(a))[TARGET]).toBe('64MB')
    const { tables } = (await runFirn(['unset', root, 'firn.typo', '--json'])).json()
    expect(tables.map(({ outcome }) => outcome)).toEqual(['nothing', 'committed'])
  })
})

describe('firn policy', () => {
  const STATE_TABLE = 'Firn-StateTable0123ABCD-X'
  const byName = ({ settings }) => Object.fromEntries(settings.map((setting) => [setting.name, setting]))

  async function stackWith(deployment, catalog = 'hadoop') {
    const { endpoint, stop } = await startDynalite()
    onTestFinished(stop)
    const client = new DynamoDBClient({ endpoint })
    const keys = Object.entries({ subject: 'HASH', kind: 'RANGE' })
    const schema = {
      KeySchema: keys.map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
      AttributeDefinitions: keys.map(([AttributeName]) => ({ AttributeName, AttributeType: 'S' })),
    }
    await createTable(client, STATE_TABLE, schema, systemClock)
    const record = { version: 1, deployment, catalog: { type: catalog } }
    if (deployment)
      await new DynamoDbRecordStore(client, STATE_TABLE, systemRandom).put(STACK_RECORD, record, {
        keepUntilMs: Date.now() + 3_600_000,
      })
    return { AWS_ENDPOINT_URL_DYNAMODB: endpoint }
  }
  const scopeOf = (warehouse, more) => ({ warehouse, pathBased: true, include: ['*'], exclude: [], ...more })

  test('ranks flag, table, rule, stack and default, and works out what follows from them', async () => {
    const root = tempFolder()
    const table = await tableAt(`${root}/raw/t`, {
      'write.target-file-size-bytes': String(2 ** 27),
      'firn.expiry.retain-last': '4',
    })
    const settings = {
      [TARGET]: '1GB',
      [AGE]: '9d',
      'firn.expiry.retain-last': '2',
      'firn.compaction.min-input-files': '8',
      'firn.window': '01:00-05:00 UTC',
    }
    const rules = [
      { tables: ['*'], settings: { [AGE]: '5h' } },
      { tables: ['logs.*', 'raw.*'], settings: { [AGE]: '12h' } },
      { tables: ['finance.*'], settings: { [AGE]: '1h' } },
    ]
    const env = { ...(await stackWith({ scope: scopeOf(root), settings, rules })), FIRN_STATE_TABLE: STATE_TABLE }
    const report = (await runFirn(['policy', 'raw/t', '--retain-last', '6', '--json'], { env, cwd: root })).json()
    expect(report.stack).toEqual({ consulted: true, stateTable: STATE_TABLE, includesTable: true })
    expect(report.settings).toHaveLength(Object.values(optionGroups).flatMap(Object.values).length)
    expect(byName(report)).toMatchObject({
      'firn.expiry.retain-last': { value: 6, source: 'flag' },
      [TARGET]: { value: 2 ** 27, source: 'table', property: 'write.target-file-size-bytes' },
      [AGE]: { text: '12h', source: 'rule', pattern: 'raw.*' },
      'firn.compaction.min-input-files': { value: 8, source: 'stack' },
      'firn.window': { value: '01:00-05:00 UTC', source: 'stack' },
      [MIN]: { text: '96 MB', source: 'default', derived: '75% of the target' },
      'firn.expiry.enabled': { value: true, source: 'default' },
      'firn.expiry.interval': { text: '6h' },
      'firn.orphans.enabled': { value: false },
      'firn.manifests.min-input-manifests': { value: 100 },
    })
    const { stdout } = await runFirn(['policy', table.name], { env })
    expect(stdout).toMatch(/expiry +on\n.*firn\.expiry\.older-than +12h +the stack's rule for raw\.\*/s)
  })

  test("shows what the stack's memory lowers", async () => {
    const root = tempFolder()
    const table = await tableAt(`${root}/t`, { 'firn.compaction.sort-memory-bytes': '1GB' })
    const env = await stackWith({ scope: scopeOf(root), settings: {}, memoryMb: 512 })
    const report = (await runFirn(['policy', table.name, '--state-table', STATE_TABLE, '--json'], { env })).json()
    const lowered = (from) => `lowered from ${from} by the stack's memorySize of 512`
    const limits = memoryLimits(512)
    expect(byName(report)).toMatchObject({
      'firn.compaction.sort-memory-bytes': { value: limits.sortMemory, source: 'table', derived: lowered('1 GB') },
      'firn.compaction.max-file-group-size-bytes': { value: limits.groupBytes, derived: lowered('1 GB') },
      'firn.manifests.max-input-size-bytes': { value: limits.manifestInputBytes, derived: lowered('256 MB') },
    })
  })

  test('says when no stack was consulted, or the stack does not include the table', async () => {
    const root = tempFolder()
    const [inside, outside] = [await tableAt(`${root}/raw/t`), await tableAt(`${tempFolder()}/t`)]
    const env = await stackWith({ scope: scopeOf(root, { exclude: ['raw.*'] }), settings: { [AGE]: '1d' } })
    const named = ['--state-table', STATE_TABLE]
    const outputs = await Promise.all([
      runFirn(['policy', inside.name], { env }),
      runFirn(['policy', inside.name, ...named], { env }),
      runFirn(['policy', outside.name, ...named], { env }),
      runFirn(['policy', inside.name, ...named], { env: await stackWith(undefined) }),
    ])
    expect(outputs.map(({ stdout }) => stdout.split('\n')[1])).toEqual([
      expect.stringMatching(/^No stack was consulted: the table is in a folder/),
      expect.stringMatching(/does not include it.*excludes raw\.\*/),
      expect.stringMatching(/does not include it.*outside/),
      expect.stringMatching(/^No stack was consulted.*deploy the stack again/),
    ])
    for (const { stdout } of outputs) expect(stdout).toMatch(/expiry +off/)
    expect((await runFirn(['policy', inside.name, '--state-table', 'missing'], { env })).code).toBe(1)
  })

  test("finds the region's stack for a table in a catalog", async () => {
    const root = tempFolder()
    const table = await tableAt(`${root}/t`)
    const env = await stackWith({ scope: scopeOf(root, { pathBased: false }), settings: { [AGE]: '1d' } }, 'dynamodb')
    await runFirn(['register', 'db.t', await ports.catalog.currentLocation(table.name)], { env })
    const policy = async (...more) =>
      (await runFirn(['policy', 'db.t', '--catalog', 'dynamodb', '--json', ...more], { env })).json()
    expect(byName(await policy())[AGE]).toMatchObject({ text: '1d', source: 'stack' })
    expect((await policy('--no-stack')).stack.consulted).toBe(false)
  })

  test('shows bad and unknown properties, and a job that they or gc.enabled stop', async () => {
    const properties = {
      [TARGET]: 'big',
      'firn.enabeld': 'x',
      [AGE]: '1d',
      'gc.enabled': 'false',
      'tag.automatic-creation': '?',
    }
    const table = await tableAt(`${tempFolder()}/t`, properties)
    const run = await runFirn(['policy', table.name, '--json'])
    expect(run.code).toBe(0)
    expect(byName(run.json())[TARGET]).toMatchObject({
      text: 'big',
      value: null,
      problem: expect.stringContaining('takes a size'),
    })
    expect(run.json().problems.map(({ property }) => property)).toEqual([
      TARGET,
      'firn.enabeld',
      'tag.automatic-creation',
    ])
    expect(run.json().jobs.filter(({ enabled }) => enabled)).toEqual([{ job: 'manifests', enabled: true }])
    expect(run.json().jobs[3].reason).toContain('gc.enabled is false')
  })
})
