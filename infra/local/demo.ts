// `npm start`: a writer streams small commits into a table, the stack compacts them in this process, and hyparquet
// scans the table before and after.
import { createHash } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parquetReadObjects } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { messageOf } from '../../shared/base/errors.ts'
import { joinLocation } from '../../shared/base/location.ts'
import type { Ports } from '../../shared/base/ports.ts'
import { formatBytes, plural } from '../../shared/base/quantities.ts'
import { headOf, MAIN_BRANCH } from '../../shared/iceberg/metadata/table-metadata.ts'
import { scanSnapshot } from '../../shared/iceberg/scan.ts'
import { loadTable } from '../../shared/iceberg/table.ts'
import { appendSampleBatch, createSampleTable } from '../../shared/workflow/doctor/sample-writer.ts'
import { type LocalStack, startLocalStack } from './local-stack.ts'

const TABLE = 'demo.events'
const COMMITS = 60
const ROWS_PER_FILE = 50
const SCANS = 5

/** Reads the table's manifests, and then every row with hyparquet. */
async function scan({ catalog, store }: Ports) {
  const startedMs = performance.now()
  const { metadata } = await loadTable(catalog, TABLE)
  const { partitions } = await scanSnapshot(store, metadata, headOf(metadata, MAIN_BRANCH), ({ file }) => file)
  const files = partitions.flatMap((partition) => partition.files)
  const read = async (path: string) =>
    parquetReadObjects({ file: new Uint8Array(await store.read(path)).buffer, compressors })
  const rows = (await Promise.all(files.map(({ path }) => read(path)))).flat()
  return { files, rows, ms: performance.now() - startedMs }
}

/** Scans several times and takes the fastest, so that neither side pays for the warm-up. */
async function measure(ports: Ports, label: string) {
  let { files, rows, ms } = await scan(ports)
  for (let i = 1; i < SCANS; i++) ms = Math.min(ms, (await scan(ports)).ms)
  const lines = rows.map((row) => JSON.stringify(Object.entries(row).map(String))).sort()
  const hash = createHash('sha256').update(lines.join('\n')).digest('hex')
  const size = formatBytes(files.reduce((sum, file) => sum + file.size, 0))
  const cells = [
    label,
    files.length,
    size,
    `${ms.toFixed(0)} ms`,
    rows.length.toLocaleString('en-US'),
    hash.slice(0, 12),
  ]
  return { files: files.length, ms, hash, cells }
}

async function demonstrate(stack: LocalStack, deliverEvents: () => void): Promise<void> {
  console.log(`A writer streams ${COMMITS} small commits into ${TABLE}. Their events wait until it has been scanned.`)
  await createSampleTable(stack.ports, TABLE, joinLocation(stack.warehouse, 'demo.db', 'events'))
  for (let commit = 1; commit <= COMMITS; commit++) await appendSampleBatch(stack.ports, TABLE, commit, ROWS_PER_FILE)
  const before = await measure(stack.ports, 'Before')
  deliverEvents()
  await stack.settled()
  const after = await measure(stack.ports, 'After')

  console.log()
  for (const cells of [['', 'files', 'size', 'scan', 'rows', 'hash of rows'], before.cells, after.cells])
    console.log(cells.map((cell, i) => String(cell).padStart(i < 5 ? 10 : 15)).join(''))
  if (after.hash !== before.hash) throw new Error('hyparquet finds other rows than before.')
  if (after.files >= before.files) throw new Error('The table was not compacted.')
  if (stack.executions.some(({ status }) => status === 'failed') || stack.deadLetters.length > 0)
    throw new Error('A run or an evaluation failed.')
  console.log('\nAnother reader, hyparquet, finds the same rows.')
  console.log(`A scan reads the manifests, and then every row with hyparquet. The fastest of ${SCANS} is shown.`)
  console.log('\nTry it on your own table. This changes nothing; for a table in a catalog, add --catalog:\n')
  console.log('  node dist/cli/firn.mjs compact path/to/table --dry-run')
}

function narrate(line: string): void {
  const { event, outcome, totals, failure, level, _aws } = JSON.parse(line.startsWith('{') ? line : '{}')
  if (event === 'look' && outcome === 'started')
    console.log('  firn: the write events show small files, so a run starts')
  if (event === 'run' && !failure)
    console.log(`  firn: merged ${plural(totals.filesRemoved, 'file')} into ${totals.filesAdded} and committed`)
  if (!_aws && level !== 'INFO') console.log(`  firn: ${line}`)
}

console.log('Starting the stack in this process: its own handlers and state machine, with a folder as the bucket.')
const folder = mkdtempSync(join(tmpdir(), 'firn-demo-'))
process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }))
process.once('SIGINT', () => process.exit(130))

let deliverEvents = (): void => {}
const measured = new Promise<void>((resolve) => {
  deliverEvents = resolve
})
const intercept = (_name: string, _payload: unknown, invoke: () => Promise<unknown>) => measured.then(invoke)
const stack = await startLocalStack({ folder, context: { eventDelaySeconds: '0' }, onLog: narrate, intercept })
await demonstrate(stack, deliverEvents).catch((error) => {
  console.error(`\n${messageOf(error)}`)
  process.exit(1)
})
await stack.stop()
