// What a table's past costs the command: a long history, and many commits with equality deletes.
import assert from 'node:assert/strict'
import { link, mkdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { commitChange } from '../../shared/iceberg/commit/commit-loop.ts'
import { newSnapshotId, SnapshotWriter } from '../../shared/iceberg/commit/snapshot-writer.ts'
import { firnScript } from '../interop/support/firn.ts'
import { scratchFolder } from '../interop/support/index.ts'
import { installNode24 } from '../interop/support/install.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { measureFirn } from './contenders.ts'
import { MAX_PEAK_MB, measure, medians, megabytes } from './measure.ts'
import { portsOn } from './relisted.ts'

const SNAPSHOTS = 50_000
const PARSE_AND_WRITE = "JSON.stringify(JSON.parse(require('fs').readFileSync(process.argv[1], 'utf8')))"
const COMMITS = 2000

/** Makes a table of ten small files, and then a Flink job's empty checkpoints, one a minute until now. Their manifest lists are links to one file, so a table on S3 needs a local `listFolder`. */
export async function withHistory(folder, { ports = portsOn(), count = SNAPSHOTS, listFolder } = {}) {
  const table = await TestTable.create({ ports, location: `${folder}/db/events` })
  await table.appendMany(10)
  const { random } = table.ports
  const job = random.uuid().replaceAll('-', '')
  const lists = []
  await table.edit((json) => {
    const earlier = (each) => ({ ...each, 'timestamp-ms': each['timestamp-ms'] - count * 60_000 })
    const [snapshots, log] = [json.snapshots.map(earlier), json['snapshot-log'].map(earlier)]
    const head = snapshots.at(-1)
    const totals = Object.fromEntries(Object.entries(head.summary).filter(([key]) => key.startsWith('total-')))
    for (const n of range(1, count + 1)) {
      const id = newSnapshotId(random)
      const entry = { 'snapshot-id': id, 'timestamp-ms': head['timestamp-ms'] + n * 60_000 }
      const flink = { 'flink.job-id': job, 'flink.operator-id': job, 'flink.max-committed-checkpoint-id': String(n) }
      const engine = { 'engine-name': 'flink', 'iceberg-version': `Apache Iceberg 1.12.0 (commit ${job})` }
      const list = join(listFolder ?? dirname(head['manifest-list']), `snap-${id}-1-${random.uuid()}.avro`)
      snapshots.push({
        ...{ ...head, ...entry, 'sequence-number': head['sequence-number'] + n, 'manifest-list': list },
        'parent-snapshot-id': snapshots.at(-1)['snapshot-id'],
        summary: { operation: 'append', ...flink, ...totals, ...engine },
      })
      log.push(entry)
      lists.push([head['manifest-list'], list])
    }
    const { 'snapshot-id': id, 'sequence-number': last } = snapshots.at(-1)
    const refs = { main: { 'snapshot-id': id, type: 'branch' } }
    Object.assign(json, {
      snapshots,
      'snapshot-log': log,
      refs,
      'current-snapshot-id': id,
      'last-sequence-number': last,
    })
  })
  const [[source, first], ...others] = lists
  await writeFile(first, await ports.store.read(source))
  for (const [, list] of others) await link(first, list)
  return table
}

export async function history() {
  const rounds = []
  for (let round = 0; round < 3; round++) {
    const folder = scratchFolder('history')
    const { name, ports } = await withHistory(folder)
    const parse = await measure(await installNode24(), [
      '-e',
      PARSE_AND_WRITE,
      await ports.catalog.currentLocation(name),
    ])
    const { usage, report } = await measureFirn(['compact', name], folder)
    assert.equal(report.filesRemoved, 10)
    rounds.push({ peakBytes: usage.peakBytes, share: usage.cpuSeconds / parse.cpuSeconds })
    await rm(folder, { recursive: true })
  }
  const { peakBytes, share } = medians(rounds)
  return [
    { subject: 'Compact at 50,000 snapshots: peak MB', value: megabytes(peakBytes), limit: MAX_PEAK_MB, digits: 0 },
    { subject: 'CPU time ÷ parsing and writing the metadata once', value: share, limit: 4, digits: 1 },
  ]
}

/**
 * Makes a table as if each commit had added two rows, and deleted by key one row of the commit before. Table-wide
 * deletes lie over a partition for every ten commits.
 */
async function withDeletes(folder, commits, { isTableWide, metrics }) {
  const table = await TestTable.create({ ports: portsOn(), location: join(folder, 'db/events') })
  const specId = await table.repartition('region')
  await table.edit((json) => Object.assign(json, { 'last-sequence-number': commits }))
  // Thousands of files need neither a fresh look at the table nor a sync each.
  const metadata = await table.load()
  const store = { write: (path, bytes) => mkdir(dirname(path), { recursive: true }).then(() => writeFile(path, bytes)) }
  const files = Object.assign(new TestTable({ ...table.ports, store }, table.name), { load: async () => metadata })
  const added = []
  for (const n of range(0, commits)) {
    const region = `r${isTableWide ? Math.floor(n / 10) : 0}`
    const data = await files.dataFile(rowsWith([2 * n, 2 * n + 1], region), { metrics })
    const keys = await files.equalityDeleteFile(rowsWith([2 * n - 1], region), {
      metrics,
      specId: isTableWide ? 0 : specId,
    })
    added.push(...[data, keys].map((file) => ({ file, dataSequenceNumber: n + 1 })))
  }
  const id = newSnapshotId(table.ports.random)
  const writer = new SnapshotWriter(table.ports, id, 'main')
  const changes = { operation: 'overwrite', added, removed: [], keptManifests: [], replacedManifests: [], carried: [] }
  await commitChange(table.ports, table, {
    isIn: ({ metadata }) => metadata.snapshots.has(id),
    stage: ({ metadata }, timestampMs) => writer.stage(metadata, changes, timestampMs),
  })
  return table.name
}

/** Returns the CPU seconds of an unattended plan, and of compacting the oldest partition. */
async function cpuWithDeletes(commits, kind) {
  const folder = scratchFolder('deletes')
  const table = await withDeletes(folder, commits, kind)
  const plan = await measure(await installNode24(), [firnScript, 'watch', folder, '--dry-run', '--json'])
  assert.match(plan.output, /"event":"due"/)
  const { usage, report } = await measureFirn(['compact', table, '--where', "region = 'r0'"], folder)
  assert.equal(report.rowsPurged, kind.isTableWide ? 10 : commits - 1)
  await rm(folder, { recursive: true })
  return { 'plan unattended': plan.cpuSeconds, 'plan, merge a partition and commit': usage.cpuSeconds }
}

export async function deletes() {
  const lines = []
  for (const isTableWide of [false, true]) {
    for (const metrics of [true, false]) {
      const kind = { isTableWide, metrics }
      const [few, many] = [await cpuWithDeletes(COMMITS, kind), await cpuWithDeletes(4 * COMMITS, kind)]
      const what = `${isTableWide ? 'Table-wide' : "A partition's"} deletes ${metrics ? 'with' : 'without'} bounds`
      for (const step of Object.keys(few))
        lines.push({
          subject: `${what}, ${step}: CPU time at 8,000 commits ÷ 2,000`,
          value: many[step] / few[step],
          limit: 5,
          digits: 1,
        })
    }
  }
  return lines
}
