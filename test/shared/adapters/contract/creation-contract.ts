import { randomUUID } from 'node:crypto'
import { expect, it } from 'vitest'
import { TableNotFoundError } from '../../../../shared/base/errors.ts'
import { canonicalLocation } from '../../../../shared/base/location.ts'
import { systemRandom } from '../../../../shared/base/random.ts'
import { createTable, locationFor } from '../../../../shared/iceberg/commit/create.ts'
import { formatSchemaText, parseSchemaText } from '../../../../shared/iceberg/schema-text.ts'
import { loadTable } from '../../../../shared/iceberg/table.ts'
import { bytesOf, commitOnce, firstMetadata, impatientClock, namesIn, writersOf } from './support.ts'

const { fields } = parseSchemaText('id bigint, who struct<name:string,tags:array<int>>, m map<string,date>, dt string')

/** How every `Catalog` creates a table. */
export function creationContract(fixtureOf) {
  function setUp() {
    const { catalog, rival, store, warehouse, nameOf } = fixtureOf()
    const [ports, rivals] = [catalog, rival].map((each) => ({
      catalog: each,
      store,
      clock: impatientClock,
      random: systemRandom,
    }))
    const [name, location] = [nameOf('fresh', 'made'), `${warehouse}/fresh/made`]
    const definition = { fields, partitionBy: ['dt'], location, properties: { owner: 'é' } }
    return { ports, rivals, store, name, location, definition }
  }

  it('creates a table and its namespace, after a check that changes nothing', async () => {
    const { ports, rivals, store, name, location, definition } = setUp()
    expect(canonicalLocation(await locationFor(ports, name, location))).toBe(canonicalLocation(location))
    expect(await namesIn(store, location)).toEqual([])
    await expect(ports.catalog.load(name)).rejects.toBeInstanceOf(TableNotFoundError)

    expect(await createTable(ports, name, definition)).toBe('created')
    const { metadata } = await loadTable(rivals.catalog, name)
    expect(metadata.formatVersion).toBe(2)
    expect(canonicalLocation(metadata.location)).toBe(canonicalLocation(location))
    expect(formatSchemaText(metadata.schema.fields)).toBe(formatSchemaText(fields))
    expect(metadata.schema.fields).toEqual(fields)
    expect(metadata.specs.get(metadata.defaultSpecId).fields).toMatchObject([{ name: 'dt', sourceId: 4 }])
    expect(metadata.properties.get('owner')).toBe('é')

    await commitOnce(rivals.catalog, name, 'first')
    expect(await createTable(ports, name, { ...definition, partitionBy: [] })).toBe('exists')
    expect(await writersOf(ports.catalog, name)).toEqual(['first'])
  })

  it('lets one of many racing creators win, and leaves only its metadata', async () => {
    const { ports, store, name, location, definition } = setUp()
    const owners = ['a', 'b', 'c', 'd']
    const outcomes = await Promise.all(
      owners.map((owner) => createTable(ports, name, { ...definition, properties: { owner } })),
    )
    expect(outcomes.toSorted()).toEqual(['created', 'exists', 'exists', 'exists'])
    const { metadata } = await loadTable(ports.catalog, name)
    expect(metadata.properties.get('owner')).toBe(owners[outcomes.indexOf('created')])
    const versions = (await namesIn(store, location)).filter((path) => path.endsWith('.metadata.json'))
    // A server cleans up after the losers, or does not.
    if (!(await ports.catalog.load(name)).isSummary) expect(versions).toHaveLength(1)
  })

  it.each([
    [`metadata/00003-${randomUUID()}.metadata.json`, /another table's metadata/],
    ['dt=1/000000_0', /already holds files, such as dt=1\/000000_0/],
  ])('creates no table in a folder that holds %#', async (path, reason) => {
    const { ports, store, name, location, definition } = setUp()
    await store.write(`${location}/${path}`, bytesOf(firstMetadata(location)))
    await expect(locationFor(ports, name, location)).rejects.toThrow(reason)
    // By its path, a catalog's table is found, and refused when it comes to a commit.
    if (name === location && path.startsWith('metadata'))
      expect(await createTable(ports, name, definition)).toBe('exists')
    else await expect(createTable(ports, name, definition)).rejects.toThrow(reason)
    expect(await namesIn(store, location)).toEqual([path])
  })
}
