// Each contender merges the input's files once, in an empty folder. It returns its resource usage, the Parquet files it
// wrote and, if it commits them, the table.
import { readFile } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { version as duckdbVersion } from '@duckdb/node-api'
import { firnScript } from '../interop/support/firn.ts'
import { scratchFolder } from '../interop/support/index.ts'
import { installNode24, installTimedPython, run } from '../interop/support/install.ts'
import { rivalsCopy, shallowCopy } from './inputs.ts'
import { listFile, measure } from './measure.ts'
import { liveFiles } from './parquet-facts.ts'
import { measureInSpark, spark, sparkNameOf } from './spark.ts'

const output = async (command, ...args) => (await run(command, args)).stdout.trim()
const script = (name) => fileURLToPath(new URL(name, import.meta.url))

/** Runs the command, and returns its usage and `report`. `launcher` is a command that starts Node. */
export async function measureFirn(args, folder, launcher = []) {
  const counts = join(folder, 'requests.json')
  const node = [await installNode24(), '--require', script('count-requests.cjs')]
  const [command, ...rest] = [...launcher, ...node, firnScript, ...args, '--json']
  const { output, ...usage } = await measure(command, rest, { REQUEST_COUNTS: counts })
  return { usage: { ...usage, ...JSON.parse(await readFile(counts, 'utf8')) }, report: JSON.parse(output) }
}

export const firn = {
  name: 'firn',
  version: async () => `on Node ${await output(await installNode24(), '-p', 'process.versions.node')}`,
  async merge(input, folder) {
    const table = await shallowCopy(input.table, folder)
    const flags = input.sortOrder ? ['--sort-order', input.sortOrder] : []
    const { usage } = await measureFirn(['compact', table, ...flags], folder)
    return { usage, files: await liveFiles(table), table }
  },
  async plan(input, folder) {
    const { usage, report } = await measureFirn(['compact', input.table, '--dry-run'], folder)
    return { usage, planned: report.groups.reduce((sum, { files }) => sum + files, 0) }
  },
}

const VECTORIZED = 'spark.sql.iceberg.vectorization.enabled'

/** The kinds of table for which the JVM is warmed up. */
const warmedUp = new Set()

export const sparkRewrite = {
  name: 'Spark',
  version: () => spark.python('return f"{spark.version} with Iceberg {iceberg.IcebergBuild.version()}"'),
  async warmUp(input) {
    const kind = [
      basename(input.table),
      input.codec,
      input.hasV2Pages,
      input.isOrc,
      input.key,
      input.sortOrder,
      input.plansOnly,
    ].join()
    if (warmedUp.has(kind)) return
    warmedUp.add(kind)
    if (input.plansOnly) await this.plan(input)
    else await this.merge(input, scratchFolder('warm-up'))
  },
  async plan({ table }) {
    const count = 'iceberg.relocated.com.google.common.collect.Iterables.size(load_table(name).newScan().planFiles())'
    const usage = await measureInSpark(`state["planned"] = ${count}`, { name: await sparkNameOf(table) })
    return { usage, planned: await spark.python('return state.pop("planned")') }
  },
  async merge(input, folder) {
    const table = await rivalsCopy(input, folder)
    const name = await sparkNameOf(table)
    const sort = input.sortOrder ? `, strategy => 'sort', sort_order => '${input.sortOrder}'` : ''
    const call = `CALL ${name.split('.')[0]}.system.rewrite_data_files(table => '${name}'${sort})`
    // The vectorized reader fails on booleans in version 2 pages. Scans of the outputs still use it.
    if (input.hasV2Pages) await spark.sql(`SET ${VECTORIZED} = false`)
    const usage = await measureInSpark('spark.sql(call).collect()', { call })
    await spark.sql(`RESET ${VECTORIZED}`)
    return { usage, files: await liveFiles(table), table }
  },
}

async function mergeWith(program, name, input, folder) {
  const merged = join(folder, 'merged.parquet')
  const args = [script(name), merged, input.codec, input.level ?? '', await listFile(input.files)]
  return { usage: await measure(program, args.map(String)), files: [merged] }
}

const withPyarrow = () => installTimedPython('bench-pyarrow')

export const pyarrow = {
  name: 'pyarrow',
  version: async () => output(await withPyarrow(), '-c', 'import pyarrow; print(pyarrow.__version__)'),
  merge: async (input, folder) => mergeWith(await withPyarrow(), 'pyarrow_merge.py', input, folder),
}

export const duckdb = {
  name: 'DuckDB',
  version: async () => duckdbVersion().replace(/^v/, ''),
  merge: async (input, folder) => mergeWith(await installNode24(), 'duckdb-merge.mjs', input, folder),
}

/** The lower bound for any compactor. It writes no Parquet file. */
export const copy = {
  name: 'copy',
  version: async () => 'with checksums',
  async merge(input, folder) {
    const args = [script('checksummed-copy.mjs'), join(folder, 'copy'), await listFile(input.files)]
    return { usage: await measure(await installNode24(), args) }
  },
}
