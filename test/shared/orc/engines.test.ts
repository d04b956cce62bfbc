// Files that pyarrow, Spark and Trino wrote, against what they were given and what each of them reads.
import { readdirSync, readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { UnsupportedError } from '../../../shared/base/errors.ts'
import { open, readRows } from './rows.ts'

const folder = new URL('../../fixtures/orc/', import.meta.url)
const fixture = (name) => readFileSync(new URL(name, folder))

function spelled(value) {
  if (value === null || typeof value === 'boolean' || typeof value === 'string') return value
  if (typeof value !== 'object') return Object.is(value, -0) ? '-0' : String(value)
  return Array.isArray(value)
    ? value.map(spelled)
    : Object.entries(value).map(([name, field]) => [name, spelled(field)])
}

const written = spelled(
  JSON.parse(gunzipSync(fixture('rows.json.gz')), (_, value) => (value?.float?.length ? Number(value.float) : value)),
)
const tables = readdirSync(folder).filter((name) => /^(pyarrow|spark|trino)-.*\.orc$/.test(name))

test('has a file of every type from each writer', () => expect(tables).toHaveLength(7))

test.each(tables)('reads the rows that %s was written with', async (name) => {
  expect(spelled(await readRows(fixture(name), { batchRows: 173 }))).toEqual(written)
})

test('describes a file from its footer', async () => {
  const file = await open(fixture('spark-snappy.orc'))
  const stated = (path) => file.statistics[file.types.find((type) => type.path === path).id]
  expect(file).toMatchObject({ rows: 600, calendar: 'julian', writer: { name: 'java', version: 9, software: '2.2.2' } })
  expect(Buffer.from(file.metadata.get('org.apache.spark.version')).toString()).toMatch(/^4\./)
  expect(stated('serial')).toMatchObject({ values: 600, hasNull: false, min: 2n ** 32n - 300n, max: 2n ** 32n + 299n })
  expect(stated('widest')).toMatchObject({ hasNull: true, min: 1n - 10n ** 38n, max: 10n ** 38n - 1n })
  expect(stated('points.element.x').values).toBeGreaterThan(0)
})

const { files } = JSON.parse(fixture('times.json'))

/** Returns days or microseconds as text, or `refused`. */
async function readTime(name, place, readAs) {
  try {
    const [row] = await readRows(fixture(name), { readAs, columns: [place + 1] })
    const value = row[`c${place}`]
    return String(typeof value === 'bigint' ? value / 1000n : value)
  } catch (error) {
    if (error instanceof UnsupportedError && /which engines read differently/.test(error.message)) return 'refused'
    throw error
  }
}

test.each(Object.keys(files))(
  'reads each time in %s as the engines do, or refuses it where they differ',
  async (name) => {
    const [found, expected] = [{}, {}]
    for (const [place, [time, readings]] of Object.entries(files[name]).entries()) {
      const [written, iceberg, trino, spark] = readings.split(' ')
      found[time] = { iceberg: await readTime(name, place, 'iceberg'), hive: await readTime(name, place, 'hive') }
      // These zones' histories happen to agree, and many others' do not.
      const isEarlyLocal = /angeles|shanghai|sydney|ist/.test(name) && time.includes(' ') && time < '1969'
      // Trino fails on some zones' names. Where it does, it would differ on the same values as in other zones.
      const isLikeTrino =
        trino === 'None'
          ? !/^(1960|1970).*000001$/.test(time) || (name.includes('offset') && time > '1970')
          : trino === iceberg
      const agree = isLikeTrino && spark !== 'None' && !isEarlyLocal
      // Every engine reads the last second before 1970 as the first after it.
      const isAsSpark = spark === written || (spark === iceberg && spark === trino)
      expected[time] = {
        iceberg: agree ? iceberg : 'refused',
        hive: spark === 'None' ? written : isAsSpark ? spark : 'refused',
      }
      // Spark would move this one too, if it could read it.
      if (spark === 'None' && time < '1582') expected[time].hive = 'refused'
    }
    expect(found).toEqual(expected)
  },
)
