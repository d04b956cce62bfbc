import { pyarrow } from './contenders.ts'
import { sparkEvents } from './inputs.ts'

/** What Iceberg Java writes when a table sets nothing. */
const ICEBERG_DEFAULTS = { codec: 'zstd', level: 3, rowGroupBytes: 128 * 2 ** 20 }

/** `targets` name firn's rivals, each with the largest share of its CPU time that firn may take. */
export const cases = [
  {
    name: 'spark-400',
    title: '400 Spark-written files of 10,000 rows',
    table: () => sparkEvents({ commits: 100, filesPerCommit: 4, rowsPerFile: 10_000 }),
    settings: ICEBERG_DEFAULTS,
    targets: [{ rival: pyarrow, cpuShare: 0.5 }],
  },
]
