// `npm run bench -- [CASE...] [--rivals NAME,...] [--thorough] [--write]`. A wrong output fails the run. A missed
// target is only reported: load on the machine can cause one.
import assert from 'node:assert/strict'
import { rm } from 'node:fs/promises'
import { availableParallelism, cpus, loadavg } from 'node:os'
import { parseArgs } from 'node:util'
import { scratchFolder } from '../interop/support/index.ts'
import { cases, RIVALS, SETTINGS } from './cases.ts'
import { firn, sparkRewrite } from './contenders.ts'
import { medians } from './measure.ts'
import { liveFiles, parquetFacts } from './parquet-facts.ts'
import { describeRun, report, writeReport } from './report.ts'
import { sparkScanSeconds } from './spark.ts'

const RUNS = 3
/** Without `--thorough`, a contender that takes more CPU seconds than this runs once. */
const REPEATED_SECONDS = { firn: 5, rival: 2 }
/** A row group is full-sized from this share of the configured size. */
const FULL = 0.75

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { rivals: { type: 'string' }, thorough: { type: 'boolean' }, write: { type: 'boolean' } },
})

/** All of them where `names` is absent. */
function pick(all, names) {
  const known = all.map(({ name }) => name.toLowerCase())
  for (const name of names ?? []) assert.ok(known.includes(name), `${name} is not one of: ${known.join(', ')}`)
  return all.filter((_, i) => names?.includes(known[i]) ?? true)
}

const chosenCases = pick(cases, positionals.length > 0 ? positionals : undefined)
const contenders = [firn, ...pick(Object.values(RIVALS).flat(), flags.rivals?.split(',').filter(Boolean))]
const hasSpark = contenders.includes(sparkRewrite)

function checkOutput(name, output, input) {
  assert.equal(output.rows, input.rows, `${name} wrote ${output.rows} rows of ${input.rows}`)
  assert.equal(output.digest, input.digest, `${name} changed some values`)
}

function checkLayout(output, { bytes, rowGroupBytes }) {
  const sizes = `${output.rowGroups.map((group) => group.bytes).join(', ')} bytes`
  const full = output.rowGroups.every((group) => group.last || group.bytes >= FULL * rowGroupBytes)
  const few = output.rowGroups.length <= Math.ceil(bytes / (FULL * rowGroupBytes))
  assert.ok(full && few, `firn's row groups are not full-sized: ${sizes}`)
}

async function mergeAndCheck(contender, input, scansInSpark) {
  const folder = scratchFolder(contender.name)
  const { usage: figures, files, table } = await contender.merge(input, folder)
  if (files) {
    const output = await parquetFacts(files)
    checkOutput(contender.name, output, input)
    if (contender === firn) checkLayout(output, input)
    Object.assign(figures, { bytes: output.bytes, duckdbScanSeconds: output.scanSeconds })
  }
  if (table && scansInSpark) figures.sparkScanSeconds = await sparkScanSeconds(table)
  await rm(folder, { recursive: true })
  return figures
}

async function runCase({ name, table: makeTable, targets }) {
  const table = await makeTable()
  const files = await liveFiles(table)
  const input = { ...(await parquetFacts(files)), ...SETTINGS, table, files }
  if (hasSpark) await sparkRewrite.warmUp(input)

  const runs = new Map(contenders.map((contender) => [contender, []]))
  // The contenders take turns, so that a change in load falls on all of them.
  for (let round = 0; round < RUNS; round++) {
    for (const [contender, done] of runs) {
      if (!flags.thorough && done[0]?.cpuSeconds > REPEATED_SECONDS[contender === firn ? 'firn' : 'rival']) continue
      done.push(await mergeAndCheck(contender, input, hasSpark && (round === 0 || flags.thorough)))
      console.error(`${name}, ${contender.name}: ${describeRun(done.at(-1))}`)
    }
  }
  const figures = Object.fromEntries([...runs].map(([contender, done]) => [contender.name, medians(done)]))
  return { name, targets, input, figures }
}

const machine = `${cpus()[0].model}, ${availableParallelism()} cores, load ${loadavg()[0].toFixed(1)} at the start`
const results = []
for (const benchCase of chosenCases) results.push(await runCase(benchCase))

const versions = await Promise.all(contenders.map(async ({ name, version }) => `${name} ${await version()}`))
const once = `, or one run where firn took over ${REPEATED_SECONDS.firn} s or a rival over ${REPEATED_SECONDS.rival}`
const repeats = `Medians of ${RUNS} runs${flags.thorough ? '' : once}`
const markdown = report(`${machine}. ${repeats}.\n${versions.join(', ')}.`, results)
console.log(`\n${markdown}`)
if (flags.write) await writeReport(markdown)
