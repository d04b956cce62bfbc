// Cases with no rival. Each gives lines of a `subject`, its `value` and perhaps the `limit` that it should stay within.
import assert from 'node:assert/strict'
import { simulateStream } from '../compaction/stream.ts'
import { scratchFolder } from '../interop/support/index.ts'
import { largeEvents } from './cases.ts'
import { measureFirn } from './contenders.ts'
import { shallowCopy } from './inputs.ts'
import { latency } from './latency.ts'
import { MAX_PEAK_MB, megabytes } from './measure.ts'
import { million, usageLines } from './million.ts'
import { backlog, looks, schedule } from './workflow.ts'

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

export const scaleCases = [million, tenfold, latency, looks, schedule, backlog, day].map((measure) => ({
  name: measure.name,
  measure,
}))
