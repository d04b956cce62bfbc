// Glue's REST endpoint and Lake Formation, answering as AWS documents and as others have recorded them.
import { describe, expect, it } from 'vitest'
import { UnsupportedError } from '../../../shared/base/errors.ts'
import { expireSnapshots } from '../../../shared/maintenance/expiry/expire.ts'
import { rewriteManifests } from '../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { range, TestTable } from '../../support/test-table.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { isRestCommit } from './contract/fixtures.ts'
import { restFailure } from './fake-rest.ts'
import { keysOf, lentTable } from './lent-table.ts'

const DELEGATION = 'x-iceberg-access-delegation'
const NO_KEYS = 'Insufficient Lake Formation permission(s). Unable to fetch credentials for table: t'
const OWN_KEYS = { vendedCredentials: false }
const isLoad = ({ method, url }) => method === 'GET' && url.includes('/tables/')
const withoutLastColumn = (metadata) => ({
  ...metadata,
  schemas: metadata.schemas.map((schema) => ({ ...schema, fields: schema.fields.slice(0, -1) })),
})

/** A request with no delegation header asks for keys. One with `none` does not. */
async function governedTable({ vends }) {
  const world = Object.assign(await lentTable(), { keysAllowed: ['test', 'lent'] })
  const { rest, s3 } = world
  rest.defaults = { 'rest.signing-name': 'glue' }
  const asksForKeys = (call) => call.headers[DELEGATION] !== 'none'
  rest.accessTo = (_name, call) => (asksForKeys(call) ? { config: keysOf('lent') } : {})
  const deny = restFailure(403, 'ForbiddenException', NO_KEYS)
  rest.handle = (call) => (isLoad(call) && asksForKeys(call) && !vends ? deny(call) : rest.serve(call))
  return { ...world, connect: (settings) => world.connect(settings, { endpoint: s3.endpoint }) }
}
const compactAll = (ports) => compact(new TestTable(ports, 'db.t'), { flags: { 'min-input-files': 2 } })

describe('under Lake Formation', () => {
  it('compacts with vended keys, and reads no metadata file', async () => {
    const { connect, s3, rest } = await governedTable({ vends: true })
    expect(await compactAll(await connect())).toMatchObject({ outcome: 'committed', filesRemoved: 3 })
    expect(s3.calls.filter(({ url }) => url.includes('.metadata.json'))).toEqual([])
    expect(rest.calls.find(isLoad).headers[DELEGATION]).toBe('vended-credentials')
  })

  it('names the remedies when keys are denied', async () => {
    const { connect } = await governedTable({ vends: false })
    await expect(connect()).rejects.toThrow(
      /Unable to fetch credentials.*no column or row filter.*lakeformation:GetDataAccess.*full table access.*--no-vended-credentials/,
    )
  })

  it('never asks for keys when told to use its own, and checks each version against its file once', async () => {
    const { connect, s3, rest } = await governedTable({ vends: false })
    const ports = await connect(OWN_KEYS)
    expect(await compactAll(ports)).toMatchObject({ outcome: 'committed', filesRemoved: 3 })
    expect(s3.calls.filter(({ url }) => url.includes('.metadata.json'))).toHaveLength(1)
    expect(new Set(rest.calls.filter(isLoad).map(({ headers }) => headers[DELEGATION]))).toEqual(new Set(['none']))
    expect(await new TestTable(ports, 'db.t').ids()).toEqual(range(0, 9))
  })

  it.each([
    ['its own keys', OWN_KEYS],
    ["the user's header", { headers: { 'X-Iceberg-Access-Delegation': 'none' } }],
  ])('runs no job on a schema that has lost a column since the last load (%s)', async (_, settings) => {
    const { connect, s3, rest } = await governedTable({ vends: false })
    const ports = await connect(settings)
    rest.accessTo = (name) => ({ metadata: withoutLastColumn(rest.namespaces.get('db').get(name).metadata) })
    const request = { table: 'db.t', overrides: { 'firn.expiry.older-than': '0s' } }
    for (const job of [compactAll, expireSnapshots, removeOrphans, rewriteManifests]) {
      const refusal = await job(ports, request).catch((error) => error)
      expect(refusal).toBeInstanceOf(UnsupportedError)
      expect(refusal.message).toMatch(/^db.t: the catalog hides 1 column .*grant firn every column/)
    }
    expect([...rest.calls, ...s3.calls].filter(({ method }) => method !== 'GET')).toEqual([])
  })

  it('notices a hidden column where Glue gives no keys though they were asked for', async () => {
    const { connect, rest } = await governedTable({ vends: true })
    rest.accessTo = (name) => ({ metadata: withoutLastColumn(rest.namespaces.get('db').get(name).metadata) })
    await expect(connect()).rejects.toThrow('hides 1 column')
  })
})

it('says that Glue writes the metadata file with the rights of the caller', async () => {
  const { connect, rest } = await governedTable({ vends: true })
  const ports = await connect({ sigv4: 'glue' })
  rest.handle = (call) => (isRestCommit(call) ? restFailure(403, 'AccessDeniedException') : rest.serve)(call)
  await expect(compactAll(ports)).rejects.toThrow(/glue:UpdateTable, and s3:PutObject on the metadata/)
})

it('says how to shorten metadata that has passed the limit', async () => {
  const { connect, rest } = await governedTable({ vends: true })
  const tooLarge = restFailure(400, 'BadRequestException', 'The Iceberg table metadata is too large')
  rest.handle = (call) => (isLoad(call) ? tooLarge : rest.serve)(call)
  const refusal = await connect({ sigv4: 'glue' }).catch((error) => error)
  expect(refusal).toBeInstanceOf(UnsupportedError)
  expect(refusal.message).toMatch(/too large\); .*20 MB.*firn expire with --catalog glue/)
})
