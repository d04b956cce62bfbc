import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { expectedOutputs, packPartition } from '../../../../shared/maintenance/compaction/bin-pack.ts'
import { compactionPolicy } from '../../../../shared/policy/compaction.ts'
import { checkSettings } from '../../../../shared/policy/policy.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, plan } from './steps.ts'

const MB = 1024 ** 2
const policyOf = (properties = {}, layers = {}) => compactionPolicy(new Map(Object.entries(properties)), layers)
const policy = policyOf({ 'write.target-file-size-bytes': '100' })
const pack = (sizes, using = policy) =>
  packPartition(
    sizes.map((size) => ({ size })),
    using,
    () => false,
  ).map((bin) => bin.files.map(({ size }) => size))

describe('thresholds', () => {
  test.each([
    ['four small files wait', [1, 1, 1, 1], []],
    ['five small files merge', [1, 1, 1, 1, 1], [[1, 1, 1, 1, 1]]],
    ['fewer merge once they pass the target', [50, 55], [[50, 55]]],
    ['files of a good size stay', [75, 180, 1, 1, 1, 1, 1, 100], [[1, 1, 1, 1, 1]]],
    ['an oversized file is split', [181], [[181]]],
    ['two files that would become two files stay', [56, 56], []],
  ])('%s', (_, sizes, groups) => expect(pack(sizes)).toEqual(groups))

  test.each([
    [99, 1],
    [100, 1],
    [109, 1],
    [112, 2],
    [176, 2],
    [215, 2],
    [225, 3],
    [1076, 11],
  ])('%i bytes make %i files of a target of 100', (bytes, files) => expect(expectedOutputs(bytes, policy)).toBe(files))

  test('a partition is judged whole, then cut into groups that fit a Lambda', () => {
    const automatic = policyOf({}, { automatic: true })
    expect(pack(Array(9).fill(300 * MB), automatic).map((group) => group.length)).toEqual([3, 3, 3])
    expect(pack(Array(12_000).fill(1000), automatic).map((group) => group.length)).toEqual([5000, 5000, 2000])
    expect(pack(Array(12_000).fill(1000), policyOf()).map((group) => group.length)).toEqual([12_000])
  })

  test('whatever the sizes and however well they compress, a second run finds nothing', () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 400 }), { maxLength: 40 })
    const property = fc.property(sizes, fc.integer({ min: 1, max: 120 }), (before, percent) => {
      const files = before.map((size) => ({ size }))
      const bins = packPartition(files, policy, () => false)
      const after = files.filter((file) => !bins.some((bin) => bin.files.includes(file))).map(({ size }) => size)
      for (const { bytes, outputBytes } of bins) {
        for (let left = Math.ceil((bytes * percent) / 100); left > 0; left -= outputBytes)
          after.push(Math.min(left, outputBytes))
      }
      expect(pack(after)).toEqual([])
    })
    fc.assert(property, { seed: 7, numRuns: 2000 })
  })
})

describe('policy', () => {
  const target = 'firn.compaction.target-file-size-bytes'

  test("has Spark's defaults", () => {
    expect(policyOf()).toMatchObject({
      targetFileSize: 512 * MB,
      minFileSize: 384 * MB,
      minInputFiles: 5,
      maxGroupSize: 102_400 * MB,
    })
  })

  test("a flag beats a table property, which beats the stack's setting", () => {
    const settings = { [target]: '1MB' }
    const icebergs = { 'write.target-file-size-bytes': '2 mb' }
    const both = { ...icebergs, [target]: ' 3145728 ' }
    expect(policyOf({}, { settings }).targetFileSize).toBe(MB)
    expect(policyOf(icebergs, { settings }).targetFileSize).toBe(2 * MB)
    expect(policyOf(both, { settings }).targetFileSize).toBe(3 * MB)
    expect(policyOf(both, { settings, overrides: { [target]: '0.5GiB' } }).targetFileSize).toBe(512 * MB)
  })

  test('a bad value names the setting and what it takes', () => {
    expect(() => policyOf({ [target]: 'big' })).toThrow(`${target} is "big", but it takes a size`)
    expect(() => policyOf({ [target]: '1.5' })).toThrow('takes a size')
    expect(() => policyOf({ 'firn.compaction.min-file-size-bytes': '1GB' })).toThrow(
      'must be above min-file-size-bytes (1 GB)',
    )
    expect(() => checkSettings({ 'firn.compaction.min-input-files': '0' })).toThrow('a whole number of 1 or more')
    expect(() => checkSettings({ 'firn.min-input-files': '2' })).toThrow(
      'the nearest is firn.compaction.min-input-files',
    )
  })

  test('an unknown property of ours is a warning', async () => {
    const table = await TestTable.create({ properties: { 'firn.compaction.min-inptu-files': '2' } })
    expect((await plan(table)).warnings).toEqual([
      expect.stringContaining('the nearest is firn.compaction.min-input-files'),
    ])
  })

  test.each(['firn.enabled', 'firn.compaction.enabled'])(
    '%s=false stops automatic runs, not commands',
    async (name) => {
      const table = await TestTable.create({ properties: { [name]: ' FALSE ' } })
      await table.appendMany(5)
      expect((await plan(table, { automatic: true })).groups).toEqual([])
      expect((await plan(table)).groups).toHaveLength(1)
    },
  )
})

describe('a plan', () => {
  test('judges each partition, best gain first, and honours the limit on files', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    for (const [region, count] of [
      ['eu', 5],
      ['us', 4],
      [null, 7],
    ])
      await table.appendMany(count, { region })
    const shape = async (request) =>
      (await plan(table, request)).groups.map(({ partition, files }) => [partition, files.length])
    expect(await shape()).toEqual([
      ['region=null', 7],
      ['region=eu', 5],
    ])
    expect(await shape({ flags: { 'max-files-to-rewrite': 9 } })).toEqual([
      ['region=null', 7],
      ['region=eu', 2],
    ])
    expect(await shape({ where: "region = 'eu'" })).toEqual([['region=eu', 5]])
    expect(await shape({ where: "region = 'us' and id < 6", rewriteAll: true })).toEqual([['region=us', 2]])
  })

  test.each([1, 2])('keeps files in the order they were written, in v%i', async (formatVersion) => {
    const table = await TestTable.create({ formatVersion })
    const files = await table.appendMany(6)
    expect((await plan(table)).groups[0].files.map(({ path }) => path)).toEqual(files.map(({ path }) => path))
  })

  test('leaves the partitions alone that have one path twice, and names it', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    const [first] = await table.appendMany(5)
    for (const region of ['us', 'cn']) await table.appendMany(5, { region })
    await table.commit([{ ...first, partition: ['us'] }])
    const before = await table.rows()
    const reason = expect.stringContaining(`${first.path} is in the table twice`)
    expect(await compact(table)).toMatchObject({
      filesRemoved: 5,
      leftAlone: ['region=eu', 'region=us'].map((subject) => ({ subject, reason })),
    })
    expect(await table.rows()).toEqual(before)
  })

  test('leaves encrypted files and those of an unknown format alone, with the reason, and merges the rest', async () => {
    const table = await TestTable.create()
    await table.appendMany(5)
    const unknown = await table.dataFile(rowsWith([100]), { format: 'LANCE' })
    const encrypted = await table.dataFile(rowsWith([101]), { keyMetadata: Uint8Array.of(1) })
    await table.commit([unknown, encrypted])
    const report = await compact(table)
    expect(report).toMatchObject({ filesRemoved: 5, filesAdded: 1 })
    expect(report.leftAlone).toEqual([
      { subject: unknown.path, reason: expect.stringContaining('it is LANCE') },
      { subject: encrypted.path, reason: expect.stringContaining('encrypted') },
    ])
    expect(await table.ids()).toEqual([...range(0, 15), 100, 101])
  })

  test.each([
    [{ 'encryption.key-id': 'k' }, 'encrypted'],
    [{ 'write.format.default': 'orc' }, 'write.format.default is orc'],
    [{ 'write.location-provider.impl': 'com.example.Provider' }, 'Java class'],
  ])('leaves a table with %o alone', async (properties, reason) => {
    const table = await TestTable.create()
    await table.appendMany(5)
    await table.setProperties(properties)
    expect(await compact(table)).toMatchObject({
      outcome: 'nothing',
      leftAlone: [{ subject: table.name, reason: expect.stringContaining(reason) }],
    })
  })

  test('of an empty table is empty', async () => {
    expect(await compact(await TestTable.create())).toMatchObject({ outcome: 'nothing', leftAlone: [] })
  })
})
