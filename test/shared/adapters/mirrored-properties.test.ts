import { expect, it } from 'vitest'
import { GlueCatalog } from '../../../shared/adapters/glue/glue-catalog.ts'
import { HiveCatalog } from '../../../shared/adapters/hive/hive-catalog.ts'
import { textMapOf } from '../../../shared/adapters/hive/wire.ts'
import { changeProperties } from '../../../shared/maintenance/properties/change.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { TestTable } from '../../support/test-table.ts'
import { portsOn } from './contract/fixtures.ts'
import { startFakeGlue } from './fake-glue.ts'
import { startFakeMetastore } from './fake-metastore.ts'

async function tableIn(Catalog, options) {
  const deps = portsOn(new MemoryStore())
  const ports = { ...deps, catalog: new Catalog(options, deps) }
  await TestTable.create({ ports, name: 'db.t', location: 's3://lake/t' })
  return (wanted) => changeProperties(ports, { table: 'db.t', wanted: new Map(Object.entries(wanted)) })
}

it('Glue keeps in step the copies that it has, gains none, and takes the comment for its description', async () => {
  const glue = await startFakeGlue()
  const change = await tableIn(GlueCatalog, { endpoint: glue.endpoint })
  const stored = () => glue.databases.get('db').get('t')
  await change({ copied: 'old', gone: 'old' })
  Object.assign(stored().Parameters, { copied: 'old', gone: 'old', classification: 'parquet' })
  await change({ copied: 'new', gone: null, fresh: 'new', comment: 'Orders' })
  const { metadata_location, previous_metadata_location, ...others } = stored().Parameters
  expect(others).toEqual({ table_type: 'ICEBERG', copied: 'new', classification: 'parquet' })
  expect(stored().Description).toBe('Orders')
})

it('the metastore gets the copies that Java would give it, but none that is too long for it', async () => {
  const metastore = await startFakeMetastore()
  const change = await tableIn(HiveCatalog, { uri: metastore.uri })
  const stored = () => textMapOf(metastore.databases.get('db').get('t')[9])
  await change({ gone: 'x', long: 'x', note: '雪 a=b', 'gc.enabled': 'false', 'hive.metastore.table.owner': 'me' })
  expect(stored()).toMatchObject({ gone: 'x', long: 'x' })
  await change({ gone: null, long: 'x'.repeat(4001) })
  expect(stored()).toMatchObject({ note: '雪 a=b', 'external.table.purge': 'false', EXTERNAL: 'TRUE' })
  for (const name of ['gone', 'long', 'gc.enabled', 'hive.metastore.table.owner']) expect(name in stored()).toBe(false)
})

it("the commit that turns Hive's lock off still takes it, and the next does not", async () => {
  const metastore = await startFakeMetastore()
  const change = await tableIn(HiveCatalog, { uri: metastore.uri })
  const locks = () => metastore.calls.filter(({ name }) => name === 'lock').length
  await change({ 'engine.hive.lock-enabled': 'false' })
  expect(locks()).toBe(1)
  await change({ note: 'x' })
  expect(locks()).toBe(1)
})
