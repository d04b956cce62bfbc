// Measures a reader's cost of scanning every column of each contender's output.
import { duckdbScanSeconds } from './parquet-facts.ts'
import { sparkScanSeconds } from './spark.ts'

const READERS = {
  duckdbScanSeconds: ({ files }) => duckdbScanSeconds(files),
  sparkScanSeconds: ({ table }) => sparkScanSeconds(table),
}
const ROUNDS = { least: 3, most: 15 }
const SECONDS_PER_READER = 30

/**
 * Returns each reader's quickest scan of each output. The outputs take turns, since one scan may take twice as long as the
 * next: a neighbour on the host, fresh memory or a compiler only ever add time.
 */
export async function quickestScans(outputs) {
  const quickest = outputs.map(() => ({}))
  for (const [reader, scan] of Object.entries(READERS)) {
    let spent = 0
    for (let round = 0; round < ROUNDS.least || (round < ROUNDS.most && spent < SECONDS_PER_READER); round++) {
      for (const [i, output] of outputs.entries()) {
        const seconds = await scan(output)
        spent += seconds
        quickest[i][reader] = Number(Math.min(seconds, quickest[i][reader] ?? Infinity).toFixed(3))
      }
    }
  }
  return quickest
}
