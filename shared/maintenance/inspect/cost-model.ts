// AWS's prices, and an estimate of what the stack would bill for one compaction. Its rates are those of the benchmark's
// `month` case, which also takes its prices from here. Nothing was measured on AWS.
import { hdfsLocationOf } from '../../base/location.ts'
import { sumOf } from '../../parquet/sum.ts'
import { MAX_GROUPS_PER_ROUND, MAX_ROUNDS, SMALL_RUN } from '../../policy/run-limits.ts'

const MB = 1024 ** 2
const GB = 1024 ** 3

/** US dollars: list prices in us-east-1, with no free tier. */
export const PRICE = {
  arm64GbSecond: 0.0000133334,
  diskGbSecond: 0.0000000309,
  invocation: 0.2 / 1_000_000,
  get: 0.0004 / 1000,
  put: 0.005 / 1000,
  stateTransition: 0.025 / 1000,
  gbMonth: 0.023,
  event: 1 / 1_000_000,
  queueRequest: 0.4 / 1_000_000,
  readUnit: 0.125 / 1_000_000,
  writeUnit: 0.625 / 1_000_000,
  logGb: 0.5,
  logGbMonth: 0.03,
  metric: 0.3,
  alarmMetric: 0.1,
  dashboard: 3,
}

/** The functions' default sizes. The benchmark fails if the construct's differ. */
export const MEMORY_MB = { compact: 1769, rewrite: 2048, plan: 3008 }

/**
 * The state transitions that each step of an execution stands for: its task and the choice after it. `commit` has the
 * Map in place of a choice, and `finish` also has the last state and the execution's start and end.
 */
export const TRANSITIONS = { plan: 2, rewrite: 1, commit: 2, housekeep: 2, finish: 5 }

/** With the waits for S3. */
const MERGE_SECONDS_PER_GB = 40
/** On top of that, since no page of an ORC file can be spliced. It is from the benchmark's `orc` case. */
const ORC_SECONDS_PER_GB = 35
/** A cold start, and the step's own requests. */
const SECONDS_PER_STEP = 1
const SMALL_RUN_SECONDS = 1.5
const BYTES_PER_GET = 32 * MB
const BYTES_PER_PART = 64 * MB
/** For the metadata, manifests, markers and listings of a round, and the work files of one in an execution. */
const ROUND_PUTS = { table: 7, work: 3 }
const REWRITE_LIMIT = { bytes: GB, files: 5000 }

export interface CostEstimate {
  usd: number
  lambda: { gbSeconds: number; invocations: number; usd: number }
  s3: { gets: number; puts: number; usd: number }
  stepFunctions: { transitions: number; usd: number }
}

/** Where a table's files are. Any but HDFS is priced as S3. */
export interface Storage {
  isOnHdfs?: true
}

export function storageOf({ metadataLocation }: { metadataLocation: string }): Storage {
  return hdfsLocationOf(metadataLocation) ? { isOnHdfs: true } : {}
}

/** The files of one partition that are to be rewritten. */
interface Work {
  files: readonly { size: number; format?: string }[]
  bytes: number
  deletes: Work['files']
}

/** What a way of running adds to the reads and writes of the data. */
interface Running {
  gbSeconds: number
  invocations: number
  tablePuts: number
  workPuts: number
  transitions: number
}

function asSmallRun(mergeSeconds: number): Running {
  const gbSeconds = ((mergeSeconds + SMALL_RUN_SECONDS) * MEMORY_MB.compact) / 1024
  return { gbSeconds, invocations: 1, tablePuts: ROUND_PUTS.table, workPuts: 0, transitions: 0 }
}

function asExecutions(mergeSeconds: number, rewrites: number): Running {
  const rounds = Math.ceil(rewrites / MAX_GROUPS_PER_ROUND)
  const runs = Math.ceil(rounds / MAX_ROUNDS)
  // A round has a plan, a commit and a housekeeping step. A run also has an evaluation and a finish.
  const steps = 3 * rounds + 2 * runs
  const { plan, rewrite, commit, housekeep, finish } = TRANSITIONS
  const rewriteSeconds = mergeSeconds + rewrites * SECONDS_PER_STEP
  return {
    gbSeconds: (rewriteSeconds * MEMORY_MB.rewrite + steps * SECONDS_PER_STEP * MEMORY_MB.plan) / 1024,
    invocations: rewrites + steps,
    tablePuts: ROUND_PUTS.table * rounds,
    // Each group has a plan and a result.
    workPuts: 2 * rewrites + ROUND_PUTS.work * rounds,
    transitions: rewrites * rewrite + rounds * (plan + commit + housekeep) + runs * finish,
  }
}

const rewritesOf = ({ bytes, files }: Work): number =>
  Math.ceil(Math.max(1, bytes / REWRITE_LIMIT.bytes, files.length / REWRITE_LIMIT.files))

/** A streaming writer's file also has a manifest of its own. */
const getsOf = (size: number): number => Math.ceil(size / BYTES_PER_GET) + 1

/** An upload in parts also has a start and an end. */
const putsOf = (group: Work): number =>
  group.bytes > BYTES_PER_PART ? Math.ceil(group.bytes / BYTES_PER_PART) + 2 * rewritesOf(group) : 1

export function estimateCost(groups: readonly Work[], { isOnHdfs }: Storage = {}): CostEstimate {
  const inputs = groups.flatMap(({ files, deletes }) => [...files, ...deletes])
  const bytes = sumOf(inputs, ({ size }) => size)
  const rewrites = sumOf(groups, rewritesOf)
  const orcBytes = sumOf(inputs, ({ size, format }) => (format === 'orc' ? size : 0))
  const mergeSeconds = (bytes / GB) * MERGE_SECONDS_PER_GB + (orcBytes / GB) * ORC_SECONDS_PER_GB
  const isSmall =
    rewrites > 0 && rewrites <= MAX_GROUPS_PER_ROUND && inputs.length <= SMALL_RUN.files && bytes <= SMALL_RUN.bytes
  const running = isSmall ? asSmallRun(mergeSeconds) : asExecutions(mergeSeconds, rewrites)
  const { gbSeconds, invocations, transitions } = running
  const gets = isOnHdfs ? 0 : sumOf(inputs, ({ size }) => getsOf(size))
  const puts = running.workPuts + (isOnHdfs ? 0 : sumOf(groups, putsOf) + running.tablePuts)

  const lambda = { gbSeconds, invocations, usd: gbSeconds * PRICE.arm64GbSecond + invocations * PRICE.invocation }
  const s3 = { gets, puts, usd: gets * PRICE.get + puts * PRICE.put }
  const stepFunctions = { transitions, usd: transitions * PRICE.stateTransition }
  return { usd: lambda.usd + s3.usd + stepFunctions.usd, lambda, s3, stepFunctions }
}

/** Returns the monthly price of these bytes in S3 Standard. A cluster's own disks have no list price. */
export function storageUsdPerMonth(bytes: number, { isOnHdfs }: Storage = {}): number {
  return isOnHdfs ? 0 : (bytes / GB) * PRICE.gbMonth
}
