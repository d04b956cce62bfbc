// Cases with no rival. Each gives lines of a `subject`, its `value` and perhaps the `limit` that it should stay within.
import assert from 'node:assert/strict'
import { fileURLToPath } from 'node:url'
import { simulateStream } from '../compaction/stream.ts'
import { scratchFolder } from '../interop/support/index.ts'
import { installNode24 } from '../interop/support/install.ts'
import { events, largeEvents, tinyEvents } from './cases.ts'
import { measureFirn } from './contenders.ts'
import { listedTable, shallowCopy } from './inputs.ts'
import { MAX_PEAK_MB, measure, megabytes } from './measure.ts'
import { listedTotals } from './parquet-facts.ts'

const MAX_METADATA_MB = 1500

const usageLines = (step, { cpuSeconds, peakBytes }, limit) => [
  { subject: `${step}: peak MB`, value: megabytes(peakBytes), limit, digits: 0 },
  { subject: `${step}: CPU seconds`, value: cpuSeconds, digits: 1 },
]

/** The hardest shape: one partition, every file small, and a file to merge in each manifest, so that all are written again. */
async function million() {
  const folder = scratchFolder('million')
  const input = await listedTable(await events(), { manifests: 1000, filesPerManifest: 1000 })
  const table = await shallowCopy(input, folder)
  const before = await listedTotals(table)

  const plan = await measureFirn(['compact', table, '--dry-run'], folder)
  assert.equal(
    plan.report.groups.reduce((sum, { files }) => sum + files, 0),
    before.files,
  )
  const compaction = await measureFirn(['compact', table, '--where', 'event_id < 100'], folder)
  // The input's manifests and files lie outside the copy's folder, so they are found and not deleted.
  const expiry = await measureFirn(['expire', table, '--older-than', '0'], folder)
  assert.equal(expiry.report.outcome, 'expired')
  assert.deepEqual(await listedTotals(table), { files: before.files - 999, rows: before.rows })
  return [
    ...usageLines('Plan a million files', plan.usage, MAX_METADATA_MB),
    ...usageLines('Plan, merge 1,000 of them and commit', compaction.usage, MAX_METADATA_MB),
    ...usageLines('Expire the snapshot before', expiry.usage, MAX_METADATA_MB),
  ]
}

async function tenfold() {
  const input = await largeEvents()
  const lines = []
  for (const files of [4, 40]) {
    const folder = scratchFolder('tenfold')
    const flags = ['--rewrite-all', '--where', `event_id < ${files * 680_000}`]
    const { usage, report } = await measureFirn(['compact', await shallowCopy(input, folder), ...flags], folder)
    assert.equal(report.filesRemoved, files)
    const step = `Rewrite ${megabytes(report.bytesRemoved)} MB`
    const perGigabyte = usage.cpuSeconds / (report.bytesRemoved / 2 ** 30)
    lines.push(usageLines(step, usage, MAX_PEAK_MB)[0], {
      subject: `${step}: CPU seconds per GB`,
      value: perGigabyte,
      digits: 1,
    })
  }
  return lines
}

async function latency() {
  const table = await shallowCopy(await tinyEvents(), scratchFolder('latency'))
  const script = fileURLToPath(new URL('slow-store.ts', import.meta.url))
  const { output } = await measure(await installNode24(), ['--import', 'tsx', script, table, '30'])
  const { filesRemoved, dataReads, utilization, idleSeconds } = JSON.parse(output)
  assert.equal(filesRemoved, 5000)
  return [
    { subject: '5,000 tiny files at 30 ms a request: reads of each', value: dataReads / filesRemoved, limit: 1 },
    { subject: 'Seconds spent waiting', value: idleSeconds, digits: 1 },
    { subject: 'Share of the time spent waiting', value: 1 - utilization },
  ]
}

function day() {
  const [commits, bytes] = [1440, 2 ** 20]
  const { rewritten, mostFiles, groups, look } = simulateStream({ commits, bytes, everyMs: 60_000 })
  look(2 * commits * 60_000)
  return [
    { subject: 'A day of 1 MB a minute: bytes rewritten ÷ written', value: rewritten() / (commits * bytes), limit: 4 },
    { subject: 'Most files in the partition', value: mostFiles, limit: 40, digits: 0 },
    { subject: 'Rewrites', value: groups.length, digits: 0 },
  ]
}

export const scaleCases = [million, tenfold, latency, day].map((measure) => ({ name: measure.name, measure }))
