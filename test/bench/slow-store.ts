// Compacts the table in the first argument, with the second's milliseconds added to each request. Prints what it saw.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { HadoopCatalog } from '../../shared/adapters/hadoop/hadoop-catalog.ts'
import { openStore } from '../../shared/adapters/open.ts'
import { compactTable } from '../../shared/maintenance/compaction/run.ts'
import { intercept } from '../support/ports.ts'

const [table, delayMs] = process.argv.slice(2)

let dataReads = 0
async function late(real, location, ...args) {
  await sleep(Number(delayMs))
  return real(location, ...args)
}
function read(real, location, ...args) {
  if (location.endsWith('.parquet') && !location.includes(table)) dataReads++
  return late(real, location, ...args)
}
const store = intercept(openStore(), { read, readRange: read, stat: late, write: late, writeIfAbsent: late })
const deps = { store, clock: { now: Date.now, sleep }, random: { uuid: randomUUID, fraction: Math.random } }

const before = performance.eventLoopUtilization()
const { filesRemoved } = await compactTable({ ...deps, catalog: new HadoopCatalog({}, deps) }, { table })
const { utilization, idle } = performance.eventLoopUtilization(before)
console.log(JSON.stringify({ filesRemoved, dataReads, utilization, idleSeconds: idle / 1000 }))
