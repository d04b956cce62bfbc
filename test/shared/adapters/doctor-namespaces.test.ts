import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { openNamespaces } from '../../../shared/adapters/doctor/namespaces.ts'
import { openCatalog } from '../../../shared/adapters/open.ts'
import { systemClock as clock } from '../../../shared/base/clock.ts'
import { systemRandom as random } from '../../../shared/base/random.ts'
import { createSampleTable } from '../../../shared/workflow/doctor/sample-writer.ts'
import { startDynalite } from '../../support/dynalite.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { startFakeGlue } from './fake-glue.ts'
import { startFakeMetastore } from './fake-metastore.ts'
import { startFakeRest } from './fake-rest.ts'

afterEach(() => vi.unstubAllEnvs())

const CATALOGS = {
  async dynamodb() {
    const database = await startDynalite()
    onTestFinished(database.stop)
    vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', database.endpoint)
    return { table: 'catalog' }
  },
  glue: async () => void vi.stubEnv('AWS_ENDPOINT_URL_GLUE', (await startFakeGlue()).endpoint),
  rest: async (store) => ({ uri: (await startFakeRest(store)).endpoint }),
  hive: async () => ({ uri: (await startFakeMetastore()).uri }),
}

describe.each(Object.keys(CATALOGS))('the namespaces of %s', (type) => {
  test('one is removed only once it is empty', async () => {
    const deps = { store: new MemoryStore(), clock, random }
    const config = { type, ...(await CATALOGS[type](deps.store)) }
    const ports = { ...deps, catalog: await openCatalog(config, deps) }
    const namespaces = openNamespaces(config, deps)
    await createSampleTable(ports, 'scratch2.t', 's3://lake/other')
    expect(await namespaces.has('scratch')).toBe(false)
    await createSampleTable(ports, 'scratch.t', 's3://lake/t')

    await namespaces.removeIfEmpty('scratch')
    expect(await namespaces.has('scratch')).toBe(true)
    await ports.catalog.load('scratch.t')

    await ports.catalog.unregister('scratch.t')
    await namespaces.removeIfEmpty('scratch')
    await namespaces.removeIfEmpty('scratch')
    expect([await namespaces.has('scratch'), await namespaces.has('scratch2')]).toEqual([false, true])
  })
})
