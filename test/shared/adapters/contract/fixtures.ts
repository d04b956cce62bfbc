// The catalogs that have a server, each behind a proxy that makes faults. The server can be a fake or a real one.
import { randomUUID } from 'node:crypto'
import { onTestFinished } from 'vitest'
import { GlueCatalog } from '../../../../shared/adapters/glue/glue-catalog.ts'
import { HiveCatalog } from '../../../../shared/adapters/hive/hive-catalog.ts'
import { RestCatalog } from '../../../../shared/adapters/rest/rest-catalog.ts'
import { systemRandom } from '../../../../shared/base/random.ts'
import { glueFailure } from '../fake-glue.ts'
import { restFailure } from '../fake-rest.ts'
import { startFaultServer } from '../fault-server.ts'
import { startThriftProxy } from '../thrift-server.ts'
import type { CatalogFixture } from './catalog-contract.ts'
import { impatientClock } from './support.ts'

export const portsOn = (store, clock = impatientClock) => ({ store, clock, random: systemRandom })

export function swapFaults(proxy, isSwap, turnAway) {
  return {
    loseReply: (meanwhile) => proxy.strike(isSwap, (call) => call.deliver().then(meanwhile).then(call.reset)),
    throttle: (times) => proxy.strike(isSwap, turnAway, times),
    delaySwaps() {
      proxy.heal()
      proxy.strike(isSwap, (call) => call.reset(), Number.POSITIVE_INFINITY)
      return async () => {
        for (const call of proxy.calls.filter(isSwap)) await call.deliver()
        proxy.heal()
      }
    },
  }
}

/** Namespaces that no other test has. */
function ownNames() {
  const id = randomUUID().slice(0, 8)
  return { nameOf: (namespace, name) => `${namespace}_${id}.${name}`, owns: (table) => table.includes(id) }
}

export async function glueFixture(endpoint, files): Promise<CatalogFixture> {
  const proxy = await startFaultServer(endpoint)
  onTestFinished(proxy.stop)
  return {
    ...files,
    ...ownNames(),
    catalog: new GlueCatalog({ endpoint: proxy.endpoint }, portsOn(files.store)),
    rival: new GlueCatalog({ endpoint }, portsOn(files.store)),
    ...swapFaults(proxy, (call) => call.operation === 'UpdateTable', glueFailure(400, 'ThrottlingException')),
  }
}

export const secretOf = (secret = {}) => ({ description: 'the secret', read: async () => secret })
export const isRestCommit = (call) => call.method === 'POST' && call.url.includes('/tables/')

export async function restFixture(uri, files): Promise<CatalogFixture> {
  const proxy = await startFaultServer(uri)
  onTestFinished(proxy.stop)
  return {
    ...files,
    ...ownNames(),
    catalog: new RestCatalog({ uri: proxy.endpoint, secret: secretOf() }, portsOn(files.store)),
    rival: new RestCatalog({ uri, secret: secretOf() }, portsOn(files.store)),
    ...swapFaults(proxy, isRestCommit, restFailure(429, 'TooManyRequestsException')),
  }
}

export const isAlter = (call) => call.name.startsWith('alter_table')

export async function hiveFixture(uri, files, { lock }): Promise<CatalogFixture> {
  const proxy = await startThriftProxy(uri)
  return {
    ...files,
    ...ownNames(),
    catalog: new HiveCatalog({ uri: proxy.uri, lock }, portsOn(files.store)),
    // It commits in the middle of the other's commit, where a writer that locks would just wait.
    rival: new HiveCatalog({ uri, lock: false }, portsOn(files.store)),
    ...swapFaults(proxy, isAlter, undefined),
    // A metastore with no thread to spare hangs up on new connections.
    throttle: (times) =>
      proxy.strike(
        (call) => call.name === 'set_ugi',
        (call) => call.reset(),
        times,
      ),
  }
}
