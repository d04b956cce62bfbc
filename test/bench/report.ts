// The results in Markdown. A result is a case, its input, and each contender's figures by name.
import { readFile, writeFile } from 'node:fs/promises'
import { RIVALS } from './cases.ts'

const DOC = new URL('../../docs/performance.md', import.meta.url)
const FIGURES = /(?<=<!-- figures -->\n)[\s\S]*(?=<!-- end of figures -->)/

/** Next to Spark's output. */
const MAX_SIZE_SHARE = 1.05
const MAX_SCAN_SHARE = 1.1
const MAX_PEAK_MB = 600

const megabytes = (bytes) => Math.round(bytes / 1e6)
const seconds = (value) => value?.toFixed(2) ?? ''

/** A figure that misses its target is followed by that. */
function against(limit, value, digits = 2) {
  if (Number.isNaN(value)) return ''
  return value > limit ? `**${value.toFixed(digits)}** (${Number(limit.toFixed(2))})` : value.toFixed(digits)
}

function table(header, rows) {
  return [header, header.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |\n`).join('')
}

function cpuRow({ name, targets, input, figures }) {
  const cpu = (contender) => figures[contender.name]?.cpuSeconds
  const shares = Object.entries(RIVALS).map(([column, rivals]) =>
    against(targets[column], figures.firn.cpuSeconds / Math.min(...rivals.map(cpu))),
  )
  const times = [figures.firn.cpuSeconds, ...Object.values(RIVALS).flat().map(cpu)].map(seconds)
  return [name, input.files.length, megabytes(input.bytes), ...times, ...shares]
}

function firnRow({ name, figures: { firn, Spark } }) {
  return [
    name,
    seconds(firn.systemSeconds),
    seconds(firn.wallSeconds),
    against(MAX_PEAK_MB, megabytes(firn.peakBytes), 0),
    `${firn.reads}, ${firn.writes}`,
    megabytes(firn.bytes),
    against(MAX_SIZE_SHARE, firn.bytes / Spark?.bytes),
    against(MAX_SCAN_SHARE, firn.duckdbScanSeconds / Spark?.duckdbScanSeconds),
    against(MAX_SCAN_SHARE, firn.sparkScanSeconds / Spark?.sparkScanSeconds),
  ]
}

export function report(setting, results) {
  const rivals = Object.values(RIVALS).flatMap((column) => column.map(({ name }) => name))
  const cpuHeader = ['Case', 'Files', 'MB', 'firn', ...rivals, '÷ Spark', '÷ better bare merge', '÷ copy']
  const firnHeader = ['Case', 'Kernel s', 'Wall s', 'Peak MB', 'Reads, writes', 'Output MB']
  return [
    `${setting}\n`,
    "CPU seconds, and firn's share of the others'. A figure in bold misses the target after it.\n",
    table(cpuHeader, results.map(cpuRow)),
    "More of firn's runs, and its output over Spark's in size and in CPU time to scan.\n",
    table([...firnHeader, 'Size', 'DuckDB scan', 'Spark scan'], results.map(firnRow)),
  ].join('\n')
}

export async function writeReport(markdown) {
  await writeFile(
    DOC,
    (await readFile(DOC, 'utf8')).replace(FIGURES, () => `${markdown}\n`),
  )
}

/** For a line of progress. */
export function describeRun({ cpuSeconds, systemSeconds, wallSeconds, peakBytes, bytes }) {
  return [
    `${seconds(cpuSeconds)} s of CPU`,
    systemSeconds !== undefined && `${seconds(systemSeconds)} in the kernel`,
    `${seconds(wallSeconds)} s wall`,
    peakBytes && `peak ${megabytes(peakBytes)} MB`,
    bytes && `wrote ${megabytes(bytes)} MB`,
  ]
    .filter(Boolean)
    .join(', ')
}
