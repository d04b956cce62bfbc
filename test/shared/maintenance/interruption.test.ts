import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { FirnError } from '../../../shared/base/errors.ts'
import { compactTable } from '../../../shared/maintenance/compaction/run.ts'
import { maintainTable } from '../../../shared/maintenance/maintain.ts'
import { rewriteManifests } from '../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { rollbackTable } from '../../../shared/maintenance/rollback/rollback.ts'
import { intercept } from '../../support/ports.ts'
import { command, folderPorts } from '../../support/run-firn.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'
import { DAY, snapshotIds, withCatalog } from './expiry/support.ts'

const RECENT = { 'firn.orphans.older-than': '0s', 'firn.orphans.allow-recent': 'true' }

async function orphansOf(table) {
  table.ports.clock.advance(DAY)
  const { files } = await removeOrphans(table.ports, { table: table.name, overrides: RECENT, dryRun: true })
  return [...files, ...(await table.objects()).filter((path) => path.includes('_firn-'))]
}

test.each([compactTable, rewriteManifests])('%o protects its own output from orphan removal', async (job) => {
  const table = await TestTable.create()
  await table.appendMany(5)
  const commit = async (real, ...args) => {
    table.ports.clock.advance(5000)
    expect((await removeOrphans(table.ports, { table: table.name, overrides: RECENT })).files).toEqual([])
    return real(...args)
  }
  expect(await job(withCatalog(table, { commit }), { table: table.name })).toMatchObject({ outcome: 'committed' })
  expect(await table.ids()).toEqual(range(0, 15))
})

test.each([compactTable, rewriteManifests, maintainTable])(
  '%o leaves nothing behind, at whichever request it is stopped',
  async (job) => {
    const outcomes = new Set()
    for (let stopAt = 1, isStopped = true; isStopped; stopAt++) {
      const table = await TestTable.create()
      await table.appendMany(5)
      const stop = new AbortController()
      let requests = 0
      const count = (real, ...args) => {
        if (++requests === stopAt) stop.abort(new FirnError('interrupted'))
        return real(...args)
      }
      const store = intercept(table.ports.store, { read: count, write: count, openWriter: count, stat: count })
      const request = { table: table.name, overrides: { 'firn.expiry.older-than': '0s' } }
      const ending = await job({ ...table.ports, store, signal: stop.signal }, request).then(JSON.stringify, String)
      outcomes.add(ending.includes('interrupted'))
      isStopped = stop.signal.aborted
      expect([await table.ids(), await orphansOf(table)], `request ${stopAt}`).toEqual([range(0, 15), []])
    }
    expect(outcomes).toEqual(new Set([true, false]))
  },
)

test('a rollback that is stopped before its commit does not commit', async () => {
  const table = await TestTable.create()
  await table.appendMany(2)
  const target = { name: (await snapshotIds(table))[0] }
  const ports = { ...table.ports, signal: AbortSignal.abort(new FirnError('interrupted')) }
  await expect(rollbackTable(ports, { table: table.name, target })).rejects.toThrow('interrupted')
  expect(await table.ids()).toEqual(range(0, 6))
})

/** Starts the command, and resolves once it is at work. */
async function compacting() {
  const folder = mkdtempSync(join(tmpdir(), 'firn-stop-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const table = await TestTable.create({ ports: await folderPorts(), location: folder, partitionBy: 'region' })
  const files = []
  for (const id of range(0, 1000)) files.push(await table.dataFile(rowsWith([id], `r${id % 200}`)))
  await table.commit(files)
  const listing = () => readdirSync(folder, { recursive: true }).sort()
  const before = listing()
  const child = spawn(process.execPath, [command, 'compact', folder], { stdio: ['ignore', 'ignore', 'pipe'] })
  const exit = once(child, 'exit').then(([code]) => code)
  while (child.exitCode === null && !readdirSync(join(folder, 'metadata')).some((name) => name.startsWith('_firn-')))
    await setTimeout(2)
  return { child, exit, listing, before }
}

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])(
  '%s ends the command with the folder as it was, though nobody reads its standard error',
  async (signal, code) => {
    const { child, exit, listing, before } = await compacting()
    child.stderr.destroy()
    child.kill(signal)
    expect([await exit, listing()]).toEqual([code, before])
  },
  60_000,
)
