// The worst case: one partition, every file small, and a file to merge in each manifest, so that all are rewritten.
import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { cp, readdir, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { scratchFolder } from '../interop/support/index.ts'
import { withLock } from '../interop/support/install.ts'
import { range, TestTable } from '../support/test-table.ts'
import { events } from './cases.ts'
import { measureFirn } from './contenders.ts'
import { listedTable } from './inputs.ts'
import { megabytes } from './measure.ts'
import { listedTotals } from './parquet-facts.ts'
import { portsOn } from './relisted.ts'

const MAX_METADATA_MB = 1500
const MANIFESTS = 1000
const DELETE_FILES = 10

export const usageLines = (step, { cpuSeconds, peakBytes }, limit = MAX_METADATA_MB) => [
  { subject: `${step}: peak MB`, value: megabytes(peakBytes), limit, digits: 0 },
  { subject: `${step}: CPU seconds`, value: cpuSeconds, digits: 1 },
]

/** Runs `work` on a fresh copy at the table's original location, because expiry deletes only in a table's own folder. */
function inPlace(table, work) {
  return withLock(`${table}.lock`, async () => {
    const original = `${table}.original`
    if (!existsSync(original)) await rename(table, original)
    await rm(table, { recursive: true, force: true })
    await cp(original, table, { recursive: true })
    return work().finally(() => rm(table, { recursive: true }))
  })
}

async function planAndCommit(table, files) {
  const folder = scratchFolder('million')
  const plan = await measureFirn(['compact', table, '--dry-run'], folder)
  assert.equal(
    plan.report.groups.reduce((sum, group) => sum + group.files, 0),
    files,
  )
  const compaction = await measureFirn(['compact', table, '--where', 'event_id < 100'], folder)
  assert.equal(compaction.report.filesRemoved, MANIFESTS)
  return { plan, compaction }
}

async function withoutDeletes(table) {
  const before = await listedTotals(table)
  const { plan, compaction } = await planAndCommit(table, before.files)
  const expiry = await measureFirn(['expire', table, '--older-than', '0'], scratchFolder('million'))
  // The merged files, their manifests and the manifest list.
  assert.equal(expiry.report.filesDeleted, 2 * MANIFESTS + 1)
  assert.equal((await readdir(join(table, 'data'))).length, 1)
  assert.deepEqual(await listedTotals(table), { files: before.files - MANIFESTS + 1, rows: before.rows })
  return [
    ...usageLines('Plan a million files', plan.usage),
    ...usageLines('Plan, merge 1,000 of them and commit', compaction.usage),
    ...usageLines('Expire the snapshot before, and delete 2,001 files', expiry.usage),
  ]
}

/** Each delete file deletes one row from every file that exists, and its key range covers all the other files. */
async function withDeletes(table) {
  const { files } = await listedTotals(table)
  const writer = new TestTable(portsOn(), table)
  const deleteFile = (id) =>
    writer.equalityDeleteFile([{ event_id: BigInt(id) }, { event_id: 10n ** 9n }], { keys: ['event_id'] })
  await writer.commit(await Promise.all(range(0, DELETE_FILES).map(deleteFile)))
  const { plan, compaction } = await planAndCommit(table, files)
  assert.equal(compaction.report.rowsPurged, DELETE_FILES * MANIFESTS)
  assert.equal(compaction.report.deleteFilesRemoved, 0)
  return [
    ...usageLines('With equality deletes on every file, plan', plan.usage),
    ...usageLines('With those, plan, merge 1,000 and commit', compaction.usage),
  ]
}

export async function million() {
  const table = await listedTable(await events(), { manifests: MANIFESTS, filesPerManifest: 1000, owner: 'million' })
  return [...(await inPlace(table, () => withoutDeletes(table))), ...(await inPlace(table, () => withDeletes(table)))]
}
