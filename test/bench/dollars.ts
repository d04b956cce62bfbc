// The cost model of `firn inspect`, beside the list price of compaction in S3 Tables.
import { estimateCost } from '../../shared/maintenance/inspect/cost-model.ts'
import { simulateStream } from '../shared/maintenance/compaction/stream.ts'
import { table } from './report.ts'

const [KB, MB, GB] = [2 ** 10, 2 ** 20, 2 ** 30]
const [MINUTE, DAY] = [60_000, 86_400_000]
const DAYS = 30

const s3Tables = (files, bytes) => (0.005 * bytes) / GB + (0.002 * files) / 1000

function row(subject, estimates, times, managed) {
  const total = (part) => times * estimates.reduce((sum, estimate) => sum + part(estimate).usd, 0)
  const parts = [({ lambda }) => lambda, ({ s3 }) => s3, ({ stepFunctions }) => stepFunctions, (whole) => whole]
  return [subject, ...[...parts.map(total), managed].map((usd) => usd.toPrecision(2))]
}

function perGigabyte(subject, size) {
  const files = Array.from({ length: Math.round(GB / size) }, () => ({ size }))
  return row(subject, [estimateCost([{ files, bytes: GB, deletes: [] }])], 1, s3Tables(files.length, GB))
}

/** Prices a month. Each day fills its own partition, which gets a final merge once it is quiet. */
function perMonth(subject, bytes, everyMs, commitsPerEvaluation = 1) {
  const commits = DAY / everyMs
  const { groups, evaluate } = simulateStream({ commits, bytes, everyMs, commitsPerEvaluation })
  evaluate(2 * DAY)
  const runs = groups.map((group) => estimateCost([group]))
  return row(subject, runs, DAYS, DAYS * s3Tables(commits, commits * bytes))
}

export function dollars() {
  return table(
    ['Modelled US dollars', 'Lambda', 'S3 requests', 'Step Functions', 'firn in all', 'S3 Tables'],
    [
      perGigabyte('A GB of 25 MB files', 25 * MB),
      perGigabyte('A GB of 1 MB files', MB),
      perGigabyte('A GB of 100 KB files', 100 * KB),
      perMonth('A month of 100 MB an hour', 100 * MB, 60 * MINUTE),
      perMonth('A month of 50 MB a minute', 50 * MB, MINUTE),
      perMonth('A month of 1 MB a minute', MB, MINUTE),
      perMonth('The same, evaluated every 15 minutes', MB, MINUTE, 15),
    ],
  )
}
