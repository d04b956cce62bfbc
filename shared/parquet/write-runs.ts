// Writes rows that never were Parquet straight to full-sized files.
import { type Batch, plainByteLength, splitBatch } from './batch.ts'
import { fileSchemaOf } from './column.ts'
import type { MergeResult, Sink } from './merge-types.ts'
import { Outputs } from './outputs.ts'
import { noPages } from './page-counts.ts'
import type { SchemaNode } from './schema.ts'
import { sumOf } from './sum.ts'
import { Tally } from './verify.ts'

export interface Run {
  /** The same whole rows of every column. Their memory may be reused once the next run is asked for. */
  batches: Batch[]
  /** The input that is still to come after this run, over the input so far. */
  upcomingShare: number
}

/** Writes the runs in order, and reconciles the outputs' counts with theirs. Without rows, nothing is written. */
export async function writeRuns(fields: SchemaNode[], runs: AsyncIterable<Run>, sink: Sink): Promise<MergeResult> {
  const schema = fileSchemaOf(fields)
  const tally = new Tally()
  const { finished, tally: written } = await Outputs.write(sink, schema, async (outputs) => {
    let done = 0
    for await (const { batches, upcomingShare } of runs) {
      tally.addBatches(batches)
      const all = done + batches[0].rows
      const rowBytes = sumOf(batches, (batch) => plainByteLength(batch) + 1) / batches[0].rows
      for (let rest = batches; done < all; ) {
        const builder = await outputs.rowGroup((all * (1 + upcomingShare) - done) / done)
        const rows = builder.rowsToTake({ rows: all - done, rowBytes, pageRows: sink.settings.pageRowLimit })
        const offered = rows < all - done ? rest.map((batch) => splitBatch(batch, rows)[0]) : rest
        const admitted = builder.budget.admitBatches(offered)
        builder.addBatches(admitted.map((batch) => [batch]))
        done += admitted[0].rows
        if (done < all) rest = rest.map((batch) => splitBatch(batch, admitted[0].rows)[1])
      }
    }
  })
  written.reconcile(tally, schema.columns)
  return { outputs: finished, skipped: [], pages: noPages() }
}
