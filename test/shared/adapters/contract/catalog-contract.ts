import { beforeEach, expect, it } from 'vitest'
import type { Catalog } from '../../../../shared/base/catalog.ts'
import { DamagedFileError, TableNotFoundError } from '../../../../shared/base/errors.ts'
import type { ObjectStore } from '../../../../shared/base/object-store.ts'
import { parseJson } from '../../../../shared/iceberg/metadata/json.ts'
import { creationContract } from './creation-contract.ts'
import { jobContract } from './job-contract.ts'
import { bytesOf, collect, commitOnce, firstMetadata, namesIn, propose, writersOf } from './support.ts'

export interface CatalogFixture {
  catalog: Catalog
  /** The same catalog as another process has it, out of the faults' reach. */
  rival: Catalog
  store: ObjectStore
  /** Empty at first. */
  warehouse: string
  nameOf(namespace: string, table: string): string
  /** The next swap takes effect, then `meanwhile` runs, and the reply is lost. */
  loseReply(meanwhile: () => Promise<unknown>): void
  /** Swaps go unanswered and undelivered. The function returned delivers them, and ends the fault. */
  delaySwaps(): () => Promise<void>
  /** The next swaps are turned away as by a server that has too much to do. */
  throttle?(times: number): void
  /** Where tests share a server: whether a listed table is this test's. */
  owns?(table: string): boolean
}

interface Traits {
  /** The catalog builds the metadata from the updates. */
  takesUpdates?: boolean
  /** There is no server that could throttle, only the store. */
  isPathBased?: boolean
  /** Whole jobs are slow, so they run on one variant of each catalog. */
  isVariant?: boolean
}

/** What every `Catalog` does. */
export function catalogContract(
  open: () => Promise<CatalogFixture>,
  { takesUpdates, isPathBased, isVariant }: Traits = {},
): void {
  let fixture: CatalogFixture
  let catalog: Catalog
  let table: string
  let location: string

  async function create(namespace: string, name: string): Promise<string> {
    const source = `${fixture.warehouse}/imports/${namespace}-${name}.metadata.json`
    await fixture.store.write(source, bytesOf(firstMetadata(`${fixture.warehouse}/${namespace}/${name}`)))
    await catalog.register(fixture.nameOf(namespace, name), source)
    return fixture.nameOf(namespace, name)
  }
  const metadataFiles = async () =>
    (await namesIn(fixture.store, `${location}/metadata`)).filter((name) => name.endsWith('.json'))

  beforeEach(async () => {
    fixture = await open()
    catalog = fixture.catalog
    table = await create('db', 'events')
    location = `${fixture.warehouse}/db/events`
  })

  it('lists its tables with their pointers', async () => {
    const names = [table, await create('db', 'other'), await create('sales', 'events')]
    const listed = (await collect(catalog.listTables())).filter(({ name }) => fixture.owns?.(name) ?? true)
    expect(listed.map(({ name }) => name).sort()).toEqual(names.sort())
    if (takesUpdates) return
    for (const { name, metadataLocation } of listed) expect(metadataLocation).toBe(await catalog.currentLocation(name))
  })

  it('knows a table that it does not have', async () => {
    const absent = fixture.nameOf('db', 'absent')
    const base = await catalog.load(table)
    const inAbsent = base.metadataLocation.replace('events', 'absent')
    await expect(catalog.load(absent)).rejects.toBeInstanceOf(TableNotFoundError)
    await expect(catalog.currentLocation(absent)).rejects.toThrow(absent)
    await expect(catalog.assertWritable(absent)).rejects.toBeInstanceOf(TableNotFoundError)
    await expect(catalog.commit(absent, inAbsent, propose(base, 'a'))).rejects.toBeInstanceOf(TableNotFoundError)
  })

  it('refuses to register a taken name, or a file that is not metadata', async () => {
    await expect(create('db', 'events')).rejects.toThrow(/already/)
    await fixture.store.write(`${fixture.warehouse}/short.json`, bytesOf('{"location": "s3://b'))
    const short = fixture.nameOf('db', 'short')
    await expect(catalog.register(short, `${fixture.warehouse}/short.json`)).rejects.toBeInstanceOf(DamagedFileError)
    await expect(catalog.load(short)).rejects.toBeInstanceOf(TableNotFoundError)
  })

  it('unregisters one table, deletes no file, and takes it back', async () => {
    const other = await create('db', 'other')
    const { metadataLocation } = await commitOnce(catalog, table, 'ours')
    const before = await metadataFiles()
    await catalog.unregister(table)
    await catalog.unregister(table)
    await catalog.unregister(fixture.nameOf('nowhere', 'absent'))
    expect(await metadataFiles()).toEqual(before)
    await fixture.rival.load(other)
    if (!isPathBased) {
      await expect(fixture.rival.load(table)).rejects.toBeInstanceOf(TableNotFoundError)
      await catalog.register(table, metadataLocation)
    }
    expect(await writersOf(fixture.rival, table)).toEqual(['ours'])
  })

  it('keeps a 64-bit id and any text exactly', async () => {
    await commitOnce(catalog, table, 'é😀', { id: 9223372036854775807n })
    expect(await commitOnce(catalog, table, 'next', { id: 9223372036854775805n })).toMatchObject({ kind: 'landed' })
    expect(parseJson((await fixture.rival.load(table)).metadataJson).snapshots).toMatchObject([
      { 'snapshot-id': 9223372036854775807n, 'manifest-list': 'é😀' },
      { 'snapshot-id': 9223372036854775805n, 'parent-snapshot-id': 9223372036854775807n },
    ])
  })

  if (!isPathBased) {
    it('waits out throttling, and gives up on endless throttling with nothing changed', async () => {
      fixture.throttle(2)
      expect(await commitOnce(catalog, table, 'patient')).toMatchObject({ kind: 'landed' })
      const before = await metadataFiles()
      fixture.throttle(Number.POSITIVE_INFINITY)
      await expect(commitOnce(catalog, table, 'turned away')).rejects.toThrow(/throttling|cannot reach/)
      expect(await writersOf(fixture.rival, table)).toEqual(['patient'])
      expect(await metadataFiles()).toEqual(before)
    })
  }

  it.each(takesUpdates ? [] : [false, true])('stores a proposal to the letter (gzip: %s)', async (gzip) => {
    await catalog.assertWritable(table)
    const base = await catalog.load(table)
    const proposal = propose(base, 'é😀', { gzip })
    proposal.metadataJson = proposal.metadataJson.replace('{', '{"current-snapshot-id": 9223372036854775807,')
    const outcome = await catalog.commit(table, base.metadataLocation, proposal)
    const current = await fixture.rival.load(table)
    expect(outcome).toEqual({ kind: 'landed', metadataLocation: current.metadataLocation })
    expect(current.metadataJson).toBe(proposal.metadataJson)
    expect(current.metadataLocation.endsWith('.gz.metadata.json')).toBe(gzip)
    expect((await fixture.store.read(current.metadataLocation))[0] === 0x1f).toBe(gzip)
  })

  it('loses on a stale base, and leaves no file behind', async () => {
    const base = await catalog.load(table)
    await commitOnce(fixture.rival, table, 'rival', { gzip: true })
    const before = await metadataFiles()
    expect(await catalog.commit(table, base.metadataLocation, propose(base, 'stale'))).toMatchObject({ kind: 'lost' })
    expect(await writersOf(catalog, table)).toEqual(['rival'])
    expect(await metadataFiles()).toEqual(before)
  })

  it('lands each of many racing committers exactly once', async () => {
    const writers = Array.from({ length: 8 }, (_, index) => `writer ${index}`)
    const before = await metadataFiles()
    const commitUntilLanded = async (writer) => {
      const { kind } = await commitOnce(catalog, table, writer)
      return kind === 'lost' ? commitUntilLanded(writer) : kind
    }
    expect(await Promise.all(writers.map(commitUntilLanded))).toEqual(writers.map(() => 'landed'))
    expect((await writersOf(catalog, table)).sort()).toEqual(writers)
    if (!takesUpdates) expect(await metadataFiles()).toHaveLength(before.length + writers.length)
  })

  it.each([0, 1, 3])('recognises its commit after a lost reply, with %i commits on top', async (count) => {
    const rivals = Array.from({ length: count }, (_, index) => `rival ${index}`)
    fixture.loseReply(async () => {
      for (const rival of rivals) await commitOnce(fixture.rival, table, rival)
    })
    const outcome = await commitOnce(catalog, table, 'ours')
    expect(outcome.kind).toBe('landed')
    expect(await fixture.store.stat(outcome.metadataLocation)).toBeDefined()
    expect(await writersOf(catalog, table)).toEqual(['ours', ...rivals])
  })

  it('calls an unanswered commit unknown, and the table is whole when it lands late', async () => {
    const deliver = fixture.delaySwaps()
    expect(await commitOnce(catalog, table, 'late')).toMatchObject({ kind: 'unknown' })
    expect(await writersOf(catalog, table)).toEqual([])
    await deliver()
    expect(await commitOnce(fixture.rival, table, 'next')).toMatchObject({ kind: 'landed' })
    expect(await writersOf(catalog, table)).toEqual(['late', 'next'])
  })

  it('keeps a late commit from displacing the one that overtook it', async () => {
    const deliver = fixture.delaySwaps()
    await commitOnce(catalog, table, 'late')
    expect(await commitOnce(fixture.rival, table, 'next')).toMatchObject({ kind: 'landed' })
    await deliver()
    expect(await writersOf(catalog, table)).toEqual(['next'])
  })

  if (!takesUpdates)
    it('names a damaged metadata file', async () => {
      const { metadataLocation } = await commitOnce(catalog, table, 'ours', { gzip: true })
      await fixture.store.write(metadataLocation, await fixture.store.readRange(metadataLocation, 0, 30))
      await expect(catalog.load(table)).rejects.toThrow(`${metadataLocation}: the file is damaged`)
    })

  creationContract(() => fixture)
  if (!isVariant) jobContract(() => fixture)
}
