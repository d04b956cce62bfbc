// The stack's steps on the catalogs that have a server of their own.
import { describe, expect, test } from 'vitest'
import { GlueCatalog } from '../../../shared/adapters/glue/glue-catalog.ts'
import { HiveCatalog } from '../../../shared/adapters/hive/hive-catalog.ts'
import { text } from '../../../shared/adapters/hive/wire.ts'
import { RestCatalog } from '../../../shared/adapters/rest/rest-catalog.ts'
import { scheduleEvaluations } from '../../../shared/workflow/evaluate/schedule.ts'
import { commitStep } from '../../../shared/workflow/steps/commit.ts'
import { housekeepStep } from '../../../shared/workflow/steps/housekeep.ts'
import { planStep } from '../../../shared/workflow/steps/plan.ts'
import { rewriteStep } from '../../../shared/workflow/steps/rewrite.ts'
import { intercept } from '../../support/ports.ts'
import { secretOf } from '../adapters/contract/fixtures.ts'
import { startFakeGlue } from '../adapters/fake-glue.ts'
import { startFakeMetastore } from '../adapters/fake-metastore.ts'
import { restFailure, startFakeRest } from '../adapters/fake-rest.ts'
import { createWorld, MINUTE } from './world.ts'

const CATALOGS = {
  async Glue(ports) {
    const { endpoint, databases } = await startFakeGlue()
    return { catalog: new GlueCatalog({ endpoint }, ports), databases, named: (table, Name) => ({ ...table, Name }) }
  },
  async REST(ports) {
    const server = await startFakeRest(ports.store)
    const catalog = new RestCatalog({ uri: server.endpoint, secret: secretOf() }, ports)
    return { catalog, server, databases: server.namespaces, named: (table) => table }
  },
  async Hive(ports) {
    const { uri, databases } = await startFakeMetastore()
    return {
      catalog: new HiveCatalog({ uri }, ports),
      databases,
      named: (table, name) => ({ ...table, 1: text(name) }),
    }
  },
}

async function worldOn(kind, options) {
  const world = await createWorld(options)
  const opened = await CATALOGS[kind](world.ports)
  world.ports.catalog = opened.catalog
  return { world, ...opened }
}
const outcomes = ({ evaluations, failures }) => [
  ...evaluations.map(({ table, outcome }) => `${table} ${outcome}`),
  ...failures,
]

test.each(Object.keys(CATALOGS))('%s: events find a table that is new, renamed and dropped', async (kind) => {
  const { world, catalog, databases, named } = await worldOn(kind)
  const write = `s3://lake/wh/elsewhere/metadata/00000-${crypto.randomUUID()}.metadata.json`
  expect(outcomes(await world.deliver(write))).toEqual([])
  await world.createTable('db.t', 5, 's3://lake/wh/elsewhere')
  world.passTime(MINUTE)
  const tables = databases.get('db')
  expect(outcomes(await world.deliver(...world.sent))).toEqual(['db.t started'])
  expect((await world.playRound(world.started[0])).run).toMatchObject({ failures: [], totals: { commits: 1 } })

  tables.set('u', named(tables.get('t'), 'u')).delete('t')
  expect(outcomes(await world.deliver(await catalog.currentLocation('db.u')))).toEqual(['db.u nothing'])
  tables.delete('u')
  expect(outcomes(await world.deliver(write))).toEqual([])
  expect(await world.look('db.u', 'schedule')).toEqual({ outcome: 'dropped' })
})

describe('on a REST catalog', () => {
  test('tables and namespaces that are closed or not included hide no other', async () => {
    const { world, catalog, server } = await worldOn('REST', { scope: { include: ['a*'], exclude: ['a.skip'] } })
    for (const table of ['a.closed', 'a.skip', 'a.t', 'ab.t', 'b.t']) await world.createTable(table, 0)
    const write = await catalog.currentLocation('a.t')
    server.calls = []
    server.handle = (call) =>
      /closed|\/ab\//.test(call.url) ? restFailure(403, 'Forbidden')(call) : server.serve(call)
    expect(outcomes(await world.deliver(write))).toEqual(['a.t nothing'])
    expect(await scheduleEvaluations(world.ports)).toEqual({ tables: 2 })
    expect(server.calls.filter(({ url }) => /skip|\/b\//.test(url))).toEqual([])
  })

  test("each step gets the keys to the table's files before it touches one", async () => {
    const { world, catalog } = await worldOn('REST')
    await world.createTable('db.t', 5)
    const run = await world.startRun('db.t')
    function newFunction() {
      let hasKeys = false
      const vend = (real, table) => {
        hasKeys = true
        return real(table)
      }
      const guard = (real, ...args) => {
        if (!hasKeys && !String(args[0]).startsWith('s3://work/')) throw new Error(`no keys for ${args[0]}`)
        return real(...args)
      }
      const guarded = Object.fromEntries(
        ['read', 'readRange', 'write', 'openWriter', 'delete'].map((name) => [name, guard]),
      )
      return {
        ...world.ports,
        catalog: intercept(catalog, { load: vend, openFiles: vend }),
        store: intercept(world.ports.store, guarded),
      }
    }
    const round = await planStep(newFunction(), { run })
    const rewrites = await Promise.all(round.groups.map((group) => rewriteStep(newFunction(), { ...round, group })))
    const ended = await housekeepStep(newFunction(), await commitStep(newFunction(), { ...round, rewrites }))
    expect(ended.run).toMatchObject({ failures: [], totals: { commits: 1 } })
  })
})
