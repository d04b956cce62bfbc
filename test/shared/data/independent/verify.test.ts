// A fault is planted by showing the rewrite another file than the check sees, which is what a decoding bug amounts to.
import { build } from 'esbuild'
import { describe, expect, test } from 'vitest'
import { loadFixture } from '../../../fixtures/load.ts'
import { intercept, memoryPorts } from '../../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, plan } from '../../maintenance/compaction/steps.ts'
import { LARGE, positionsFor, SOLE, tableWithLargeFile } from '../deletes/support.ts'
import { setSpec } from '../order/support.ts'

const INDEPENDENT = { verify: 'independent', 'min-input-files': 2 }
const FIELDS = [
  { id: 1, name: 'id', required: true, type: 'int' },
  { id: 2, name: 'big', required: false, type: 'long' },
  { id: 3, name: 'at', required: false, type: 'timestamp' },
  { id: 4, name: 'ratio', required: false, type: 'double' },
  { id: 5, name: 'blob', required: false, type: 'binary' },
]
const rowOf = (id) => ({
  id,
  big: 2n ** 62n + BigInt(id),
  at: 1700000000123456n + BigInt(id),
  ratio: id,
  blob: Uint8Array.of(0xff, id),
})

/** Pads a Parquet file before its footer, where readers do not look. */
function padded(bytes, size) {
  const file = Buffer.from(bytes)
  const footer = file.length - 8 - file.readUInt32LE(file.length - 8)
  return Buffer.concat([file.subarray(0, footer), Buffer.alloc(size - file.length), file.subarray(footer)])
}

/** Commits `real`, and returns ports on which it has the content of `seen` until the rewrite has written a file. */
async function commitMisread(table, real, seen) {
  const { store } = table.ports
  const size = Math.max(real.size, seen.size)
  const [truth, lie] = [padded(await store.read(real.path), size), padded(await store.read(seen.path), size)]
  await store.delete([seen.path])
  await store.write(real.path, lie)
  await table.commit([{ ...real, size }])
  const reveal = (location) => () => location.includes('/data/firn-') && store.write(real.path, truth)
  const openWriter = (open, location) => intercept(open(location), { close: (close) => close().then(reveal(location)) })
  const write = (put, location, bytes) => put(location, bytes).then(reveal(location))
  return { ...table.ports, store: intercept(store, { openWriter, write }) }
}

async function expectRefusal(table, ports, flags, ...problems) {
  const [objects, snapshot] = [await table.objects(), await table.snapshot()]
  const failure = await compact(table, { ports, flags: { ...INDEPENDENT, ...flags } }).catch((error) => error)
  expect(failure.message).toContain('failed the independent check')
  for (const problem of problems) expect(failure.message).toMatch(problem)
  expect(await table.snapshot()).toEqual(snapshot)
  expect(await table.objects()).toEqual(objects)
}

describe('tables of other engines pass', () => {
  const tables = ['spark-v1', 'spark-v2', 'pyiceberg', 'partitioned', 'object-storage', 'evolved']
  const ways = {
    merged: () => ({}),
    split: () => ({ 'target-file-size-bytes': 2000 }),
    sorted: ([first]) => ({ strategy: 'sort', 'sort-order': `${first} DESC` }),
    'in Z-order': (names) => ({ strategy: 'sort', 'sort-order': `zorder(${names.slice(0, 2)})` }),
  }
  const cases = [...tables, 'position-deletes', 'deletion-vectors'].flatMap((name) =>
    Object.keys(ways).map((way) => [name, way]),
  )
  test.each(cases)('%s, %s', async (name, way) => {
    const ports = memoryPorts()
    const { location, metadataLocation, objects } = await loadFixture(name, ports.store)
    if (name === 'pyiceberg') {
      await ports.store.write(`${location}/metadata/v1.metadata.json`, await ports.store.read(metadataLocation))
      await ports.store.delete(objects.filter((each) => each.endsWith('.metadata.json')))
    }
    const table = new TestTable(ports, location)
    const before = (await table.dataFiles()).map(({ path }) => path)
    const names = (await table.load()).schema.fields.map((field) => field.name)
    const report = await compact(table, { rewriteAll: true, flags: { ...INDEPENDENT, ...ways[way](names) } })
    expect(report.leftAlone).toEqual([])
    expect((await table.dataFiles()).filter(({ path }) => before.includes(path))).toEqual([])
  })
})

describe('a planted fault fails the group, and leaves nothing behind', () => {
  const change = (id, values) => (rows) => Object.assign(rows[id], values)
  const faults = {
    'the last bit of a long': [change(3, { big: 2n ** 62n + 2n }), /column big \(field id 2\) has other values/],
    'a microsecond': [change(3, { at: 1700000000123458n }), /column at \(field id 3\) has other values/],
    'the sign of a zero': [change(0, { ratio: -0 }), /column ratio \(field id 4\) has other values/],
    'a byte that is not UTF-8': [change(3, { blob: Uint8Array.of(0xfe, 3) }), /column blob .* has other values/],
    'a null for a zero': [change(0, { ratio: null }), /column ratio \(field id 4\) has other values/],
    'values swapped between rows': [
      ([a, b]) => ([a.at, b.at] = [b.at, a.at]),
      /column at \(field id 3\) has its values in other rows/,
    ],
    'one row for another': [(rows) => rows.splice(3, 1, rows[4]), /column id \(field id 1\) has other values/],
  }
  async function tableWith(fault) {
    const table = await TestTable.create({ fields: FIELDS })
    await table.append(range(10, 20).map(rowOf))
    const rows = range(0, 10).map(rowOf)
    const real = await table.dataFile(rows, { metrics: false })
    fault(rows)
    return { table, real, ports: await commitMisread(table, real, await table.dataFile(rows)) }
  }

  describe.each([{}, { strategy: 'sort', 'sort-order': 'id DESC' }])('with %o', (flags) => {
    test.each(Object.keys(faults))('%s', async (name) => {
      const [fault, problem] = faults[name]
      const { table, real, ports } = await tableWith(fault)
      await expectRefusal(table, ports, flags, problem, ` of ${real.path}`, /the inputs lack row \d+ of .*\/firn-/)
    })
  })

  test('which --verify full alone commits', async () => {
    const { table, ports } = await tableWith(faults['a microsecond'][0])
    await compact(table, { ports, flags: { ...INDEPENDENT, verify: 'full' } })
    expect(await table.dataFiles()).toHaveLength(1)
  })

  test('a row dropped by a misread equality delete, asked for by the table property', async () => {
    const table = await TestTable.create({ properties: { 'firn.compaction.verify': 'independent' } })
    const [first] = await table.appendMany(5)
    const deleting = (ids) => table.equalityDeleteFile(rowsWith(ids), { metrics: false })
    const ports = await commitMisread(table, await deleting([1, 99]), await deleting([1, 2]))
    await expect(compact(table, { ports })).rejects.toThrow(
      `the inputs have 14 live rows, and the outputs 13; the outputs lack row 2 of ${first.path}`,
    )
  })

  test('a row brought back by a misread position delete', async () => {
    const table = await TestTable.create()
    const [first] = await table.appendMany(2)
    const deleting = (rows) => table.positionDeleteFile([first, rows])
    const ports = await commitMisread(table, await deleting([0, 1]), await deleting([0, 7]))
    await expectRefusal(table, ports, {}, 'the inputs have 4 live rows, and the outputs 5')
  })

  test.each([2, 3])('a wrong row in converted deletes, on v%i', async (formatVersion) => {
    const { table, large } = await tableWithLargeFile({ formatVersion, properties: SOLE })
    await table.commit(await positionsFor(table, [large, [5]]))
    const deleting = (ids) => table.equalityDeleteFile(rowsWith(ids), { metrics: false })
    const ports = await commitMisread(table, await deleting([1, 2]), await deleting([1, 3]))
    await expectRefusal(table, ports, LARGE, `row 2 of ${large.path} would come back`)
  })
})

test('rows that move to another spec pass', async () => {
  const table = await TestTable.create()
  await table.appendMany(4, { size: 10 })
  await table.append(rowsWith([50, 51], null))
  await setSpec(table, [1, 'bucket[3]'], [2, 'truncate[1]'])
  const before = await table.rows()
  await compact(table, { flags: { ...INDEPENDENT, repartition: true } })
  expect(new Set((await table.dataFiles()).map(({ manifest }) => manifest.partition_spec_id))).toEqual(new Set([1]))
  expect(await table.rows()).toEqual(before)
})

test('the stored plan says full, which an earlier release knows', async () => {
  const table = await TestTable.create()
  expect((await plan(table, { flags: INDEPENDENT })).planContext).toMatchObject({ version: 1, verify: 'full' })
  expect((await plan(table)).planContext).not.toHaveProperty('verifyIndependently')
})

test('the check shares no code with the page engine, and is loaded only when asked for', async () => {
  const importsOf = async (entry) => {
    const options = { bundle: true, write: false, metafile: true, platform: 'node', packages: 'external' } as const
    return (await build({ ...options, format: 'esm', entryPoints: [entry] })).metafile.inputs
  }
  const own = Object.keys(await importsOf('shared/data/independent/verify.ts'))
  expect(own.filter((path) => /^shared\/(parquet|compression|data\/(?!independent))/.test(path))).toEqual([])
  const modules = await importsOf('cli/main.ts')
  // The doctor's scratch table has a reader and a writer that are not firn's either.
  const ways = Object.entries(modules)
    .flatMap(([path, { imports }]) => (/\/(independent|doctor)\//.test(path) ? [] : imports))
    .filter(({ path }) => path.includes('/independent/') || /^hyparquet/.test(path))
  expect(ways.map(({ kind }) => kind)).toEqual(['dynamic-import'])
  const atStart = new Set(['cli/main.ts'])
  for (const module of atStart)
    for (const { path, kind } of modules[module]?.imports ?? []) if (kind !== 'dynamic-import') atStart.add(path)
  expect([...atStart].filter((path) => /^hyparquet/.test(path))).toEqual([])
})
