// `npm start`: a writer streams small commits into a table, and the stack, running in this process, compacts them.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { joinLocation } from '../../shared/base/location.ts'
import { inspectTable } from '../../shared/maintenance/inspect/inspect.ts'
import type { RunReport } from '../../shared/workflow/run.ts'
import { type LocalStack, startLocalStack } from './local-stack.ts'
import { appendSampleBatch, createSampleTable } from './sample-writer.ts'

const TABLE = 'demo.events'
const COMMITS = 40
const COMMIT_INTERVAL_MS = 100
/** Deployed, a write is looked at a minute later. */
const EVENT_DELAY_SECONDS = 1

const count = (value: number) => value.toLocaleString('en-US')
const say = (who: string, what: string) => console.log(`  ${who.padEnd(7)} ${what}`)

function narrate(line: string): void {
  const entry = line.startsWith('{') ? JSON.parse(line) : {}
  if (entry.event === 'run') {
    const { totals, failure } = entry as RunReport
    say('firn', failure ?? `merged ${count(totals.filesRemoved)} files into ${count(totals.filesAdded)} and committed`)
  } else if (entry.event === 'look') {
    if (entry.outcome === 'started') say('firn', 'a write event found small files: starting a run')
    if (entry.outcome === 'nothing') say('firn', 'a write event found nothing to do')
  } else if (!entry._aws && entry.level !== 'INFO') {
    say('firn', line)
  }
}

/** Returns what the table would hold if nobody looked after it. */
async function streamCommits({ ports, warehouse }: LocalStack): Promise<{ files: number; rows: number }> {
  await createSampleTable(ports, TABLE, joinLocation(warehouse, 'demo.db', 'events'))
  const written = { files: 0, rows: 0 }
  for (let commit = 1; commit <= COMMITS; commit++) {
    const batch = await appendSampleBatch(ports, TABLE, commit)
    written.files += batch.files
    written.rows += batch.rows
    if (commit % 10 === 0)
      say('writer', `${commit} commits: ${count(written.files)} files, ${count(written.rows)} rows`)
    await sleep(COMMIT_INTERVAL_MS)
  }
  return written
}

async function demonstrate(stack: LocalStack): Promise<void> {
  console.log(`A writer streams ${COMMITS} small commits into ${TABLE}. Nothing but its writes sets firn off.\n`)
  const before = await streamCommits(stack)
  await stack.settled()
  const after = await inspectTable(stack.ports, { table: TABLE })

  const row = (label: string, files: string, rows: string) =>
    console.log(`  ${label.padEnd(22)}${files.padStart(6)}${rows.padStart(10)}`)
  console.log()
  row('', 'files', 'rows')
  row('Before (as written)', count(before.files), count(before.rows))
  row('After', count(after.dataFiles), count(after.rows))

  const failed = stack.executions.some(({ status }) => status === 'failed') || stack.deadLetters.length > 0
  if (failed || after.rows !== before.rows || after.dataFiles >= before.files) {
    console.error('\nThe table was not compacted as it should have been.')
    process.exitCode = 1
  } else {
    console.log('\nTo run the same on your own tables: npx cdk deploy (see docs/getting-started/deploying.md).')
  }
}

console.log('Starting the stack in this process: its own handlers and state machine, with a folder as the bucket.')
const folder = mkdtempSync(join(tmpdir(), 'firn-demo-'))
process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }))
process.once('SIGINT', () => process.exit(130))

const context = { eventDelaySeconds: String(EVENT_DELAY_SECONDS) }
const stack = await startLocalStack({ folder, context, onLog: narrate })
await demonstrate(stack).finally(stack.stop)
