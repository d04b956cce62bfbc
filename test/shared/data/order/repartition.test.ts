import { describe, expect, test } from 'vitest'
import { diskSpill } from '../../../../shared/adapters/files/disk-spill.ts'
import { readAvro } from '../../../support/peer-reader.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, prepare } from '../../maintenance/compaction/steps.ts'
import { appendInFiles, setSortOrder, setSpec, shuffled, storedFiles } from './support.ts'

const MOVE = { flags: { repartition: true } }
const MOVE_ON_MY_WORD = { flags: { repartition: true, 'old-spec-writers-stopped': true } }
const WORD = 'firn.compaction.old-spec-writers-stopped'

const placesOf = async (table) =>
  (await storedFiles(table))
    .map(({ manifest, file, rows }) => [
      manifest.partition_spec_id,
      ...Object.values(file.partition),
      rows.map(({ id }) => id),
    ])
    .sort()

/** Rows 1 to 4 in one file under `region`. The current spec is by `note`, which is a for 1 and 3, and b for 2 and 4. */
async function evolvedTable(options) {
  const table = await TestTable.create({ partitionBy: 'region', ...options })
  const file = await table.append([1, 2, 3, 4].map((id) => ({ id, region: 'eu', note: id % 2 ? 'a' : 'b' })))
  await table.repartition('note')
  return Object.assign(table, { file })
}
const MOVED = [
  [1, 'a', [1, 3]],
  [1, 'b', [2, 4]],
]
const deleteUnder = async (table, specId, id) =>
  table.commit([await table.equalityDeleteFile(rowsWith([id], 'eu', id % 2 ? 'a' : 'b'), { specId })])

describe('moving rows', () => {
  test.each([1, 2, 3])('on v%d, files stay in their spec until asked, and then move once', async (formatVersion) => {
    const table = await evolvedTable({ formatVersion })
    await compact(table, { rewriteAll: true })
    expect(await placesOf(table)).toEqual([[0, 'eu', [1, 2, 3, 4]]])
    const before = await table.rows({ lineage: true })
    await table.setProperties({ 'firn.compaction.repartition': 'true' })
    await compact(table)
    expect([await placesOf(table), await table.rows({ lineage: true })]).toEqual([MOVED, before])
    expect((await table.dataFiles())[0].path).toContain('/data/note=a/')
    expect((await compact(table)).outcome).toBe('nothing')
  })

  test('each partition gets one sorted file, nulls too, also through the disk', async () => {
    const table = await TestTable.create()
    const rowOf = (id) => ({ id, region: id % 3 ? 'é🧊'.repeat(id % 3) : null, note: `${id}` })
    await appendInFiles(
      table,
      shuffled(range(-500, 500)).map((id) => ({ ...rowOf(Math.abs(id)), id })),
      3,
    )
    await setSpec(table, [1, 'truncate[500]'], [3, 'void'], [2, 'truncate[1]'])
    await setSortOrder(table, [1, 'identity', 'desc'])
    const ports = { ...table.ports, spill: diskSpill() }
    await compact(table, { ports, flags: { repartition: true, 'sort-memory-bytes': '16KB' } })
    const expected = [-500, 0].flatMap((from) =>
      [null, 'é'].map((region) => {
        const ids = range(from, from + 500).filter((id) => (id % 3 === 0) === (region === null))
        return [1, from, null, region, ids.reverse()]
      }),
    )
    expect(await placesOf(table)).toEqual(expected.sort())
  })

  test('a partition may end at any row of a large file', async () => {
    const table = await TestTable.create()
    await table.append(rowsWith(range(0, 8200).reverse()))
    await setSpec(table, [1, 'truncate[4096]'], [1, 'truncate[4097]'])
    await compact(table, MOVE)
    expect((await table.dataFiles()).map(({ file }) => Number(file.record_count))).toEqual([4096, 1, 4095, 2, 6])
  })

  test('a column that exists only as a partition value is written out', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    const fields = (await table.load()).schema.fields.filter(({ name }) => name !== 'region')
    await table.commit([await table.dataFile(rowsWith([1, 2], 'cn'), { fields })])
    await table.repartition()
    await compact(table, MOVE)
    expect([await placesOf(table), await table.rows()]).toEqual([[[1, [1, 2]]], rowsWith([1, 2], 'cn')])
  })

  test("a file whose column contradicts its partition stays, because readers see the partition's value", async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    await table.append([...rowsWith([1], 'eu'), ...rowsWith([2], 'us')])
    await table.repartition('note')
    const objects = await table.objects()
    expect((await compact(table, MOVE)).leftAlone[0].reason).toContain('other values of "region"')
    expect(await table.objects()).toEqual(objects)
  })

  test('files that cannot move are still merged where they are, once', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    await table.append([...rowsWith([1], 'eu'), ...rowsWith([2], 'us')])
    await table.append(rowsWith([3]))
    await table.repartition('note')
    expect(await compact(table, MOVE)).toMatchObject({ filesRemoved: 2, leftAlone: [{ subject: 'region=eu' }] })
    expect(await table.dataFiles()).toMatchObject([{ manifest: { partition_spec_id: 0 } }])
    expect((await compact(table, MOVE)).outcome).toBe('nothing')
  })

  test.each([
    ['a truncated decimal that outgrows its type', 'decimal(2, 0)', -99n, 'truncate[10]', 'cannot hold exactly'],
    ['a truncated long that wraps around', 'long', -(2n ** 63n), 'truncate[10]', 'cannot hold exactly'],
    ['text that is not UTF-8', 'string', Uint8Array.of(0xff), 'identity', 'cannot hold exactly'],
    ['a fixed-length value', 'fixed[1]', Uint8Array.of(1), 'identity', 'engines disagree'],
  ])('%s is not made a partition value', async (_, type, value, transform, reason) => {
    const table = await TestTable.create({ fields: [{ id: 1, name: 'id', required: true, type }] })
    await table.append([{ id: typeof value === 'bigint' && type !== 'long' ? Number(value) : value }])
    await setSpec(table, [1, transform])
    const objects = await table.objects()
    expect((await compact(table, MOVE)).leftAlone[0].reason).toContain(reason)
    expect(await table.objects()).toEqual(objects)
  })

  test('an Avro table gets sorted Avro files', async () => {
    const table = await evolvedTable({ properties: { 'write.format.default': 'avro' } })
    await compact(table, { flags: { repartition: true, 'sort-order': 'id desc' } })
    const idsIn = async ({ path }) => readAvro(await table.ports.store.read(path)).records.map(({ id }) => id)
    expect(await Promise.all((await table.dataFiles()).map(idsIn))).toEqual([
      [3, 1],
      [4, 2],
    ])
  })

  test('a spec with an unknown transform gets no rows', async () => {
    const table = await evolvedTable()
    await setSpec(table, [1, 'hilbert'])
    const { outcome, leftAlone } = await compact(table, MOVE)
    expect([outcome, leftAlone[0].reason]).toEqual(['nothing', expect.stringContaining('hilbert')])
  })
})

describe("the user's assertion", () => {
  test.each([
    [
      'identifier fields',
      (table) => table.edit((json) => Object.assign(json.schemas[0], { 'identifier-field-ids': [1] })),
    ],
    ['has equality deletes', (table) => deleteUnder(table, 0, 9)],
    ['write.upsert.enabled', (table) => table.setProperties({ 'write.upsert.enabled': 'TRUE' })],
    ['has had equality deletes', (table) => deleteUnder(table, 0, 9).then(() => compact(table, { rewriteAll: true }))],
  ])('is needed with: %s', async (sign, prepareTable) => {
    const table = await evolvedTable()
    await prepareTable(table)
    const { reason } = (await compact(table, MOVE)).leftAlone[0]
    expect(reason).toContain(sign)
    expect(reason).toContain('--old-spec-writers-stopped')
    expect(await placesOf(table)).toEqual([[0, 'eu', [1, 2, 3, 4]]])
    await compact(table, MOVE_ON_MY_WORD)
    expect(await placesOf(table)).toEqual(MOVED)
  })

  test('is checked again at the commit', async () => {
    const table = await evolvedTable({ properties: { [WORD]: 'true', 'write.upsert.enabled': 'true' } })
    const move = await prepare(table, MOVE)
    await table.setProperties({ [WORD]: 'false' })
    expect(await move.commit()).toMatchObject({ outcome: 'conflict', unusedOutputs: move.outputs })
  })
})

describe('deletes', () => {
  test("those of the old partition are applied, and the new partition's older ones still do not", async () => {
    const table = await evolvedTable()
    await deleteUnder(table, 0, 1)
    await table.commit([await table.positionDeleteFile([table.file, [1]])])
    await table.append(rowsWith([3], 'us', 'a'))
    await deleteUnder(table, 1, 3)
    const before = await table.rows()
    const flags = { ...MOVE_ON_MY_WORD.flags, 'partition-delete-file-threshold': 10 }
    expect((await compact(table, { flags })).deleteFilesRemoved).toBe(2)
    expect(await table.rows()).toEqual(before)
    expect(await table.ids()).toEqual([3, 4])
  })

  test.each([
    ['the old partition, which would miss the moved row', 0, /were deleted in the meantime/, [1, 2, 4]],
    ['the new partition, which would hit the moved row', 1, /note=a got equality deletes/, [1, 2, 3, 4]],
  ])('a new equality delete of %s, drops the group', async (_, specId, reason, ids) => {
    const table = await evolvedTable()
    const move = await prepare(table, MOVE_ON_MY_WORD)
    await deleteUnder(table, specId, 3)
    expect(await move.commit()).toMatchObject({ outcome: 'conflict', reason: expect.stringMatching(reason) })
    expect(await table.ids()).toEqual(ids)
  })

  test('a new equality delete for the whole table, or for other keys, lets it land', async () => {
    const table = await evolvedTable()
    const unpartitioned = await table.repartition()
    await table.edit((json) => Object.assign(json, { 'default-spec-id': 1 }))
    const move = await prepare(table, MOVE_ON_MY_WORD)
    await deleteUnder(table, unpartitioned, 3)
    await table.append(rowsWith([9], 'eu', 'a'))
    await deleteUnder(table, 1, 9)
    expect((await move.commit()).outcome).toBe('committed')
    expect(await table.ids()).toEqual([1, 2, 4])
  })

  test('a change of the spec meanwhile drops the group', async () => {
    const table = await evolvedTable()
    const move = await prepare(table, MOVE)
    await table.repartition('id')
    expect((await move.commit()).reason).toContain('partition spec was changed')
  })
})
