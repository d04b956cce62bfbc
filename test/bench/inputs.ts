// The tables that the cases compact. A real writer makes each once, and it is cached and never changed.
import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parse, stringify } from 'lossless-json'
import { cached, installSpark, installTimedPython, PINS, run } from '../interop/support/install.ts'
import { listFile } from './measure.ts'
import { liveFiles } from './parquet-facts.ts'
import { spark } from './spark.ts'

/** Uniform in [0, 1), fixed by `key` and `salt`, so that every machine gets the same rows. */
const uniform = (salt, key = 'id') => `(pmod(xxhash64(${key}, ${salt}), 1000000000000) / 1e12)`
/** Returns an integer below `count`, skewed towards small values. */
const skewed = (count, salt, key = 'id') => `cast(pow(${uniform(salt, key)}, 3) * ${count} AS int)`

// Click events. Some 2,000 sessions are open at a time, with ten events each, and a session fixes its user and device.
const SESSION = `(id div 10 + cast(${uniform(1)} * 2000 AS long))`
export const EVENT_COLUMNS = `
  id AS event_id,
  timestamp_micros(1767225600000000 + id * 1000 + cast(${uniform(2)} * 2e6 AS long)) AS event_time,
  cast(${skewed(5_000_000, 3, SESSION)} AS long) AS user_id,
  md5(cast(${SESSION} AS string)) AS session_id,
  hex(xxhash64(id, 4)) AS request_id,
  array('view', 'scroll', 'click', 'search', 'add_to_cart', 'login', 'share', 'purchase')[${skewed(8, 5)}] AS event_type,
  concat(chr(65 + ${skewed(10, 6, SESSION)}), chr(65 + ${skewed(6, 7, SESSION)})) AS country,
  concat('Mozilla/5.0 (', array('Windows NT 10.0; Win64; x64', 'Linux; Android 15', 'Macintosh; Intel Mac OS X 14_5')[${skewed(3, 8, SESSION)}],
    ') AppleWebKit/537.36 Chrome/', 150 - ${skewed(60, 9, SESSION)}, '.0 Safari/537.36') AS user_agent,
  concat('/shop/', array('home', 'garden', 'toys', 'books', 'sport')[${skewed(5, 10)}], '/item-', ${skewed(200_000, 11)}) AS path,
  -80 * ln(1 - ${uniform(12)}) AS latency_ms,
  if(${uniform(13)} < 0.7, round(${uniform(14)}, 3), NULL) AS score,
  if(${uniform(15)} < 0.2, cast(pow(${uniform(16)}, 2) * 900 AS decimal(12, 2)), NULL) AS amount,
  ${uniform(17, SESSION)} < 0.03 AS is_bot`

const NESTED_COLUMNS = `
  id AS order_id,
  named_struct('id', ${skewed(5_000_000, 1)}, 'address', named_struct(
    'city', concat('city-', ${skewed(3000, 2)}), 'zip', if(${uniform(3)} < 0.9, ${skewed(90_000, 4)}, NULL))) AS customer,
  transform(sequence(0, ${skewed(8, 5)}), n -> named_struct(
    'sku', concat('sku-', ${skewed(20_000, 6, 'id, n')}), 'quantity', 1 + ${skewed(9, 7, 'id, n')},
    'price', round(${uniform(8, 'id, n')} * 500, 2))) AS items,
  if(${uniform(9)} < 0.6, map('channel', concat('c', ${skewed(12, 10)}), 'trace', hex(xxhash64(id, 11))), NULL) AS attributes`

const WIDE_KINDS = [
  (salt) => skewed(100, salt),
  (salt) => `concat('label-', ${skewed(30, salt)})`,
  (salt) => `if(${uniform(salt)} < 0.1, cast(${skewed(1e9, salt + 1000)} AS long), NULL)`,
  (salt) => `cast(${uniform(salt)} AS float)`,
]
const WIDE_COLUMNS = Array.from({ length: 200 }, (_, i) => `${WIDE_KINDS[i % WIDE_KINDS.length](i)} AS c${i}`).join()

// Each file has a dictionary for each column, and ten files' values together would still fit into one.
const link = (salt) => `concat('https://shop.example.com/catalog/items/', id div 10000 * 3000 + ${skewed(3000, salt)})`
const LINK_COLUMNS = ['id', ...Array.from({ length: 300 }, (_, i) => `${link(i)} AS c${i}`)].join()

export const COLUMNS = { events: EVENT_COLUMNS, nested: NESTED_COLUMNS, wide: WIDE_COLUMNS, links: LINK_COLUMNS }

/**
 * Writes a table with Spark and Iceberg's default settings, except for `writtenAs`, the codec of its files, or `orc` for
 * their format. Either way the table then asks for Parquet with zstd.
 * Returns the table's folder.
 */
export async function sparkTable(kind, { commits = 1, filesPerCommit, rowsPerFile, writtenAs = undefined }) {
  const columns = COLUMNS[kind]
  const folder = await cached(
    `bench/spark-${kind}-${commits * filesPerCommit}x${rowsPerFile}`,
    { commits, filesPerCommit, rowsPerFile, columns, writtenAs },
    async (warehouse) => {
      const table = `${(await spark.hadoopCatalog({ warehouse })).name}.db.${kind}`
      const [property, usual] =
        writtenAs === 'orc' ? ['write.format.default', 'parquet'] : ['write.parquet.compression-codec', 'zstd']
      const writeAs = (value) => spark.sql(`ALTER TABLE ${table} SET TBLPROPERTIES ('${property}' = '${value}')`)
      await spark.sql(`CREATE TABLE ${table} USING iceberg AS SELECT ${columns} FROM range(0)`)
      if (writtenAs) await writeAs(writtenAs)
      const rows = filesPerCommit * rowsPerFile
      for (let commit = 0; commit < commits; commit++) {
        const range = `range(${commit * rows}, ${(commit + 1) * rows}, 1, ${filesPerCommit})`
        await spark.sql(`INSERT INTO ${table} SELECT ${columns} FROM ${range}`)
      }
      if (writtenAs) await writeAs(usual)
    },
  )
  return join(folder, 'db', kind)
}

/** Converts a table's ORC files with pyarrow, for the checks that read only Parquet. Returns the one Parquet file. */
export async function parquetTwin(files) {
  const code = `
    import pyarrow as pa, pyarrow.orc, pyarrow.parquet
    in_micros = lambda f: f.with_type(pa.timestamp("us", f.type.tz)) if pa.types.is_timestamp(f.type) else f
    schema = pa.schema(map(in_micros, pyarrow.orc.ORCFile(files[0]).schema))
    with pyarrow.parquet.ParquetWriter(twin, schema) as writer:
        for file in files:
            writer.write_table(pyarrow.orc.read_table(file).cast(schema))`
  const folder = await cached(`bench/twin-of-${files.length}`, { files }, (made) =>
    spark.python(code, { files, twin: join(made, 'twin.parquet') }),
  )
  return join(folder, 'twin.parquet')
}

/**
 * Rewrites the first events of `source` with `pyarrow` or `pyiceberg`. Returns the table's folder.
 * `source` is a function that returns a table's folder.
 */
export async function pythonTable(writer, source, { files, rowsPerFile }) {
  const script = fileURLToPath(new URL('write_events.py', import.meta.url))
  const recipe = { writer, files, rowsPerFile, columns: EVENT_COLUMNS, pins: PINS['bench-writers'] }
  const folder = await cached(`bench/${writer}-events-${files}x${rowsPerFile}`, recipe, async (warehouse) => {
    const args = [script, writer, warehouse, files, rowsPerFile, await listFile(await liveFiles(await source()))]
    await run(await installTimedPython('bench-writers'), args.map(String))
  })
  return join(folder, 'events')
}

/**
 * A commit for each checkpoint. After the first, every tenth row has the key of an earlier one, and an equality delete
 * file lists those keys. Spark writes both kinds of file, and Iceberg Java commits them. Returns the table's folder.
 */
export async function upsertTable({ checkpoints, rowsPerCheckpoint: rows }) {
  const replaces = `id >= ${rows} AND id % 10 = 0`
  const earlier = `cast(${uniform(20)} * (id div ${rows}) AS long) * ${rows} + id % ${rows} + 1 + pmod(xxhash64(id), 9)`
  const columns = EVENT_COLUMNS.replace('id AS event_id', `if(${replaces}, ${earlier}, id) AS event_id`)
  const folder = await cached(`bench/upserts-${checkpoints}x${rows}`, { columns }, async (warehouse) => {
    const db = `${(await spark.hadoopCatalog({ warehouse })).name}.db`
    const range = `range(0, ${checkpoints * rows}, 1, ${checkpoints})`
    await spark.sql(
      `CREATE TABLE ${db}.rows USING iceberg AS SELECT ${columns} FROM ${range}`,
      `CREATE TABLE ${db}.keys USING iceberg AS SELECT ${earlier} AS event_id FROM ${range} WHERE ${replaces}`,
      `CREATE TABLE ${db}.events USING iceberg AS SELECT ${columns} FROM range(0)`,
    )
    const code = `
      def files_of(name):
          tasks = load_table(name).newScan().includeColumnStats().planFiles().iterator()
          return sorted((task.file() for task in tasks), key=lambda file: file.location())
      table = load_table(db + ".events")
      key = spark.sparkContext._gateway.new_array(jvm.int, 1)
      key[0] = table.schema().findField("event_id").fieldId()
      for rows, keys in zip(files_of(db + ".rows"), [None, *files_of(db + ".keys")], strict=True):
          delta = table.newRowDelta().addRows(rows)
          if keys is not None:
              input = table.io().newInputFile(keys.location())
              metrics = iceberg.parquet.ParquetUtil.fileMetrics(input, iceberg.MetricsConfig.getDefault())
              builder = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(key)
              delta.addDeletes(builder.withInputFile(input).withMetrics(metrics).build())
          delta.commit()`
    await spark.python(code, { db })
  })
  return join(folder, 'db/events')
}

/**
 * A table that lists many files like those of `source`. WriteManifests.java says which exist. Returns its folder.
 * A case that changes the table in place passes its name as `owner`, and gets a private copy.
 */
export async function listedTable(source, { manifests, filesPerManifest, owner = undefined }) {
  const program = fileURLToPath(new URL('WriteManifests.java', import.meta.url))
  const recipe = { columns: EVENT_COLUMNS, owner }
  const folder = await cached(`bench/listed-${manifests}x${filesPerManifest}`, recipe, async (warehouse) => {
    const sample = await sparkTable('events', { filesPerCommit: 1, rowsPerFile: 100 })
    const [home, classpath] = await spark.python(
      'return [jvm.System.getProperty(name) for name in ["java.home", "java.class.path"]]',
    )
    const jars = [...(await installSpark()).jars, classpath].join(':')
    const args = [program, join(warehouse, 'db/events'), source, sample, manifests, filesPerManifest]
    await run(join(home, 'bin/java'), ['-XX:+UseSerialGC', '-cp', jars, ...args.map(String)])
  })
  return join(folder, 'db/events')
}

/** Returns the path of a path-based table's current metadata file. */
export async function metadataFile(table) {
  const version = await readFile(join(table, 'metadata/version-hint.text'), 'utf8')
  return join(table, `metadata/v${version.trim()}.metadata.json`)
}

// Snapshot ids are beyond a double's precision.
export const readMetadata = async (table) => parse(await readFile(await metadataFile(table), 'utf8'))

/**
 * Creates a table in `warehouse` that shares the input's manifests and data files, and writes to its own folder.
 * It has `properties` on top of the input's.
 */
export async function shallowCopy(table, warehouse, properties = {}) {
  const copy = join(warehouse, 'db/copy')
  const metadata = await readMetadata(table)
  await mkdir(join(copy, 'metadata'), { recursive: true })
  await copyFile(join(table, 'metadata/version-hint.text'), join(copy, 'metadata/version-hint.text'))
  const changed = { ...metadata, location: copy, properties: { ...metadata.properties, ...properties } }
  await writeFile(await metadataFile(copy), stringify(changed))
  return copy
}

/** A shallow copy that states the codec and level that firn writes, since writers differ where a table states none. */
export function rivalsCopy({ table, codec, level }, warehouse) {
  return shallowCopy(table, warehouse, {
    'write.parquet.compression-codec': codec,
    ...(level && { 'write.parquet.compression-level': String(level) }),
  })
}
