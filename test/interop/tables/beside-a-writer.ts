import { expect } from 'vitest'
import { spark } from '../support/index.ts'
import { operations } from '../support/judges.ts'
import { expectOrders, ORDER_ROW } from './orders.ts'
import { appendRows } from './sql.ts'

const RUNS = 8

/** Runs `compact` repeatedly while Spark appends orders without pause. Neither may fail or lose a commit. */
export async function expectRunsBesideAWriter(table, compact) {
  let [{ count }] = await spark.sql(`SELECT count(*) AS count FROM ${table}`)
  let isCompacting = true
  async function keepAppending() {
    for (; isCompacting; count += 5) await appendRows(table, ORDER_ROW, [5], count)
  }
  async function keepCompacting() {
    try {
      for (let run = 0; run < RUNS; run++) await compact()
    } finally {
      isCompacting = false
    }
  }
  for (const outcome of await Promise.allSettled([keepAppending(), keepCompacting()])) {
    if (outcome.status === 'rejected') throw outcome.reason
  }

  await expectOrders(await spark.read(table), count)
  const history = await operations(table)
  expect(history.filter((operation) => operation === 'replace')).toHaveLength(RUNS)
  expect(history.join()).toContain('replace,append')
}
