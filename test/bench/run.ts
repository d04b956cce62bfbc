// `npm run bench [-- CASE...]`. A wrong output fails the run. A missed target is only reported: load on the machine can cause one.
import assert from 'node:assert/strict'
import { rm } from 'node:fs/promises'
import { availableParallelism, cpus, loadavg } from 'node:os'
import { scratchFolder } from '../interop/support/index.ts'
import { cases } from './cases.ts'
import { firn } from './contenders.ts'
import { medians } from './measure.ts'
import { liveFiles, parquetFacts } from './parquet-facts.ts'

const RUNS = 3
/** A row group is full-sized from this share of the configured size. */
const FULL = 0.75

const mebibytes = (bytes) => Math.round(bytes / 2 ** 20)

function checkOutput(name, output, input) {
  assert.equal(output.rows, input.rows, `${name} wrote ${output.rows} rows of ${input.rows}`)
  assert.equal(output.digest, input.digest, `${name} changed some values`)
}

function checkLayout(output, { bytes, rowGroupBytes }) {
  const sizes = `${output.rowGroups.map((group) => mebibytes(group.bytes)).join(', ')} MiB`
  const full = output.rowGroups.every((group) => group.last || group.bytes >= FULL * rowGroupBytes)
  const few = output.rowGroups.length <= Math.ceil(bytes / (FULL * rowGroupBytes))
  assert.ok(full && few, `firn's row groups are not full-sized: ${sizes}`)
}

async function mergeAndCheck(contender, input) {
  const folder = scratchFolder(contender.name)
  const { usage, files } = await contender.merge(input, folder)
  const output = await parquetFacts(files)
  checkOutput(contender.name, output, input)
  if (contender === firn) checkLayout(output, input)
  await rm(folder, { recursive: true })
  return { usage, output }
}

async function tableRow(contender, runs) {
  const { cpuSeconds, systemSeconds, wallSeconds, peakBytes } = medians(runs.map((run) => run.usage))
  const { bytes, rowGroups } = runs[0].output
  return [
    `${contender.name} ${await contender.version()}`,
    `${cpuSeconds.toFixed(2)} (${runs.map((run) => run.usage.cpuSeconds.toFixed(2)).join(', ')})`,
    systemSeconds.toFixed(2),
    wallSeconds.toFixed(2),
    mebibytes(peakBytes),
    mebibytes(bytes),
    rowGroups.map((group) => mebibytes(group.bytes)).join(', '),
  ]
}

/** In Markdown, as docs/performance.md has it. */
function printTable(rows) {
  const header = ['', 'CPU s (each run)', 'In the kernel', 'Wall s', 'Peak MiB', 'Output MiB', 'Row groups, MiB']
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => `${row[column]}`.length)))
  for (const row of [header, widths.map((width) => '-'.repeat(width)), ...rows]) {
    console.log(`| ${row.map((cell, column) => `${cell}`.padEnd(widths[column])).join(' | ')} |`)
  }
}

async function runCase({ title, table: makeTable, settings, targets }) {
  const table = await makeTable()
  const files = await liveFiles(table)
  const input = { ...(await parquetFacts(files)), ...settings, table, files }
  console.log(`\n${title}: ${mebibytes(input.bytes)} MiB, ${settings.codec} level ${settings.level}\n`)

  const results = new Map([firn, ...targets.map((target) => target.rival)].map((contender) => [contender, []]))
  // The contenders take turns, so that a change in load falls on all of them.
  for (let round = 0; round < RUNS; round++) {
    for (const [contender, runs] of results) runs.push(await mergeAndCheck(contender, input))
  }

  printTable(await Promise.all([...results].map(([contender, runs]) => tableRow(contender, runs))))
  console.log(`\nEvery output has the input's ${input.rows.toLocaleString('en')} rows, value for value.`)
  const cpu = (contender) => medians(results.get(contender).map((run) => run.usage)).cpuSeconds
  for (const { rival, cpuShare } of targets) {
    const share = cpu(firn) / cpu(rival)
    const verdict = share <= cpuShare ? 'met' : 'MISSED'
    console.log(`firn takes ${share.toFixed(2)} of ${rival.name}'s CPU time. Target: at most ${cpuShare}, ${verdict}.`)
  }
}

const names = process.argv.slice(2)
const known = cases.map(({ name }) => name)
for (const name of names) assert.ok(known.includes(name), `No case is named ${name}. There are: ${known.join(', ')}`)

console.log(
  `${cpus()[0].model}, ${availableParallelism()} cores, load ${loadavg()[0].toFixed(1)}. Medians of ${RUNS} runs.`,
)
for (const benchCase of cases.filter(({ name }) => names.length === 0 || names.includes(name))) await runCase(benchCase)
