// Measures a reader's cost of scanning every column of each contender's output.
import { median } from './measure.ts'
import { duckdbScanSeconds } from './parquet-facts.ts'
import { sparkScanSeconds } from './spark.ts'
import { trinoScanSeconds } from './trino.ts'

export const READERS = {
  DuckDB: ({ files }) => duckdbScanSeconds(files),
  Spark: ({ table }) => sparkScanSeconds(table),
  Trino: ({ table }) => trinoScanSeconds(table),
}
const ROUNDS = { least: 3, most: 15 }

/**
 * Returns each reader's median scan of each output. A reader goes on until it has spent `budget` CPU seconds. The outputs
 * take turns, and swap places in each round, so that neither gains from a change in load or from a JVM that is still warming.
 */
export async function medianScans(outputs, budget) {
  const figures = outputs.map(() => ({}))
  for (const [reader, scan] of Object.entries(READERS)) {
    // A JVM compiles its decoders during the first scan.
    if (reader !== 'DuckDB') for (const output of outputs) await scan(output)
    const turns = outputs.map((output, i) => ({ output, figures: figures[i], times: [] }))
    let spent = 0
    for (let round = 0; round < ROUNDS.least || (round < ROUNDS.most && spent < budget); round++) {
      for (const { output, times } of turns.reverse()) {
        times.push(await scan(output))
        spent += times.at(-1)
      }
    }
    for (const turn of turns) turn.figures[reader] = median(turn.times)
  }
  return figures
}
