// Formats the results as Markdown.
import { cases, RIVALS } from './cases.ts'
import { MAX_PEAK_MB, megabytes } from './measure.ts'
import { scaleCases } from './scale.ts'
import { READERS } from './scans.ts'
import { against, table } from './tables.ts'

/** Relative to pyarrow's output and to Spark's. */
const MAX_SIZE_SHARE = 1.05
const MAX_SIZE_OF_INPUT = 1.5
/** Relative to Spark's output. */
const MAX_SCAN_SHARE = 1.1

const SHARES = { spark: '÷ Spark', bare: '÷ better bare merge', native: '÷ fastest native', copy: '÷ copy' }
const readers = Object.keys(READERS)
const rivalNames = Object.values(RIVALS).flatMap((column) => column.map(({ name }) => name))

const size = (bytes) => (bytes ? megabytes(bytes) : '')
const seconds = (value) => value?.toFixed(2) ?? ''

function cpuRow({ name, files, bytes, figures, load }) {
  return [name, files, size(bytes), ...['firn', ...rivalNames].map((each) => seconds(figures[each]?.cpuSeconds)), load]
}

/** A share is blank unless each rival in its column ran or was excused. */
function shareRow({ name, targets, figures, excused = [] }) {
  const shares = Object.keys(SHARES).map((column) => {
    const times = RIVALS[column].flatMap((rival) =>
      excused.includes(rival.name) ? [] : figures[rival.name]?.cpuSeconds,
    )
    return times.length > 0 ? against(targets[column], figures.firn.cpuSeconds / Math.min(...times)) : ''
  })
  return [name, ...shares]
}

function firnRow({ name, figures: { firn } }) {
  return [
    name,
    firn.runs,
    seconds(firn.systemSeconds),
    seconds(firn.wallSeconds),
    against(MAX_PEAK_MB, megabytes(firn.peakBytes), 0),
    firn.reads && `${firn.reads}, ${firn.writes}`,
  ]
}

function outputRow({ name, bytes, figures: { firn, Spark, pyarrow } }) {
  return [
    name,
    size(firn.bytes),
    against(MAX_SIZE_OF_INPUT, firn.bytes / bytes),
    ...[pyarrow, Spark].map((rival) => against(MAX_SIZE_SHARE, firn.bytes / rival?.bytes)),
    ...readers.map((reader) => against(MAX_SCAN_SHARE, firn.medianScans?.[reader] / Spark?.medianScans?.[reader])),
  ]
}

function comparisons(compared) {
  const absences = compared.flatMap(({ name, unable = {} }) =>
    Object.entries(unable).map(([rival, reason]) => `- \`${name}\` leaves out ${rival}: ${reason}.\n`),
  )
  const outputHeader = [
    'Case',
    'Output MB',
    '÷ inputs',
    "÷ pyarrow's",
    "÷ Spark's",
    ...readers.map((reader) => `${reader} scan`),
  ]
  return [
    "firn's CPU time divided by the others'.\n",
    table(['Case', ...Object.values(SHARES)], compared.map(shareRow)),
    'CPU seconds.\n',
    table(['Case', 'Files', 'MB', 'firn', ...rivalNames, 'Load'], compared.map(cpuRow)),
    ...(absences.length > 0 ? [absences.join('')] : []),
    "Details of firn's runs.\n",
    table(['Case', 'Runs', 'Kernel s', 'Wall s', 'Peak MB', 'Reads, writes'], compared.map(firnRow)),
    "The size of firn's output, and the median CPU time to scan it divided by that for Spark's output.\n",
    table(outputHeader, compared.filter(({ figures }) => figures.firn.bytes).map(outputRow)),
  ]
}

function scaleRows({ name, lines, load }) {
  return lines.map(({ subject, value, limit, digits }) => [name, subject, against(limit, value, digits), load])
}

/** Formats the tables. `results` are keyed by case. */
export function report(results) {
  const of = (some) =>
    some.flatMap(({ name, targets, unable }) => (results[name] ? { name, targets, unable, ...results[name] } : []))
  const [compared, scaled] = [of(cases), of(scaleCases).filter(({ lines }) => lines)]
  const all = [...compared, ...scaled]
  const distinct = (key) => [...new Set(all.flatMap((result) => result[key] ?? []))]
  const [machine, ...otherMachines] = distinct('machine')
  const casesOn = (other) => all.flatMap((result) => (result.machine === other ? `\`${result.name}\`` : [])).join(', ')
  return [
    `${[machine, ...distinct('versions')].join('; ')}.`,
    ...otherMachines.map((other) => `${casesOn(other)} ran on ${other}.`),
    'A bold figure misses the target in parentheses. Load is the load average during the measurement. If it exceeds the number of',
    'cores, CPU time may be off by a third, and wall time is not meaningful.\n',
    ...(compared.length > 0 ? comparisons(compared) : []),
    ...(scaled.length > 0 ? [table(['Scale', 'Measure', 'Figure', 'Load'], scaled.flatMap(scaleRows))] : []),
  ].join('\n')
}

/** Formats one run as a progress line. */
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
