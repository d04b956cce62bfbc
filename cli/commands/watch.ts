import { rmSync, statSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Command } from 'commander'
import { openConnection } from '../../library/open.ts'
import { absoluteLocation } from '../../shared/adapters/files/paths.ts'
import { HadoopCatalog } from '../../shared/adapters/hadoop/hadoop-catalog.ts'
import { FirnError, messageOf, UsageError } from '../../shared/base/errors.ts'
import { overriding } from '../../shared/base/overriding.ts'
import type { Ports } from '../../shared/base/ports.ts'
import { duration, plural } from '../../shared/base/quantities.ts'
import { parseSetting } from '../../shared/policy/option.ts'
import { type WatchEvent, Watcher } from '../../shared/workflow/watch/watcher.ts'
import { type ConnectionFlags, withConnectionFlags } from '../connection.ts'
import { tags } from '../jobs/tags.ts'
import { EXIT_FAILURE, printable } from '../output/print.ts'
import { describeDueWork, describeRun } from '../output/runs.ts'
import { addMaintenanceFlags } from '../policy-flags.ts'
import { stopSignal as signal, trapSignals } from '../signals.ts'

interface Flags extends ConnectionFlags {
  interval?: string
  schedule?: string
  include?: string
  exclude?: string
  dryRun?: boolean
  json?: boolean
}

const DEFAULT_INTERVAL_MS = 5000
const DEFAULT_SCHEDULE_MS = 5 * 60_000

function describeEvent(event: WatchEvent): string[] {
  switch (event.event) {
    case 'found':
      return ['found']
    case 'due':
      return [describeDueWork(event)]
    case 'run':
      return [
        describeRun(event),
        ...(event.housekeeping?.notes ?? []).map((note) => `skipped: ${note}`),
        ...(event.failure?.split('\n') ?? []).map((cause) => `failed: ${cause}`),
      ]
    case 'tags':
      return [...tags.describe(event), ...event.warnings.map((warning) => `warning: ${warning}`)]
    default:
      return [`${event.event}: ${event.reason}`]
  }
}

function printEvent(event: WatchEvent, json: boolean | undefined): void {
  const time = new Date().toISOString()
  if (json) console.log(JSON.stringify({ time, ...event }))
  else for (const line of describeEvent(event)) console.log(printable(`${time.slice(0, 19)}Z ${event.table}: ${line}`))
}

async function openWarehouse(warehouse: string, flags: Flags): Promise<Ports> {
  const ports = await openConnection(flags)
  if (flags.catalog !== undefined) return ports
  if (warehouse.startsWith('/') && !statSync(warehouse, { throwIfNoEntry: false })?.isDirectory()) {
    throw new FirnError(`${warehouse}: there is no such folder`)
  }
  const folders = new HadoopCatalog({ warehouse }, ports)
  return { ...ports, catalog: overriding(ports.catalog, { listTables: () => folders.listTables() }) }
}

const patterns = (text = ''): string[] => text.split(',').flatMap((pattern) => pattern.trim() || [])

async function watch(folder: string, flags: Flags, overrides: Record<string, string>): Promise<void> {
  const intervalMs = parseSetting(duration(1), '--interval', flags.interval) ?? DEFAULT_INTERVAL_MS
  const scheduleMs = parseSetting(duration(1), '--schedule', flags.schedule) ?? DEFAULT_SCHEDULE_MS
  if (folder.trim() === '') throw new UsageError('name the folder to watch')
  const warehouse = absoluteLocation(folder)
  const ports = await openWarehouse(warehouse, flags)

  const workFolder = await mkdtemp(join(tmpdir(), 'firn-watch-'))
  process.once('exit', () => rmSync(workFolder, { recursive: true, force: true }))
  const [include, exclude] = [patterns(flags.include ?? '*'), patterns(flags.exclude)]
  const scope = { warehouse, pathBased: flags.catalog === undefined, include, exclude }
  trapSignals('Stopping once the work in progress is committed.')
  const watcher = new Watcher(ports, {
    deployment: { scope, settings: {}, overrides, workFolder, observeOnly: flags.dryRun },
    scheduleMs,
    signal,
    discard: (runFolder) => rm(runFolder, { recursive: true, force: true }),
    onEvent(event) {
      printEvent(event, flags.json)
      if (flags.dryRun && event.event === 'failed') process.exitCode = EXIT_FAILURE
    },
  })

  // Only the first listing's failure is fatal: it shows a wrong name or missing access.
  const { tables } = await watcher.poll()
  if (tables === 0 && scope.pathBased)
    console.error('No path-based table was found. Those of a catalog need --catalog.')
  if (flags.dryRun) return console.error(`Evaluated ${plural(tables, 'table')}, and changed nothing.`)
  if (!signal.aborted) console.error(printable(`Watching ${plural(tables, 'table')} in ${warehouse}. Ctrl-C stops.`))
  while (!signal.aborted) {
    try {
      await ports.clock.sleep(intervalMs, signal)
      await watcher.poll()
    } catch (error) {
      if (!signal.aborted) console.error(printable(`firn: ${messageOf(error)}`))
    }
  }
}

export function addWatch(program: Command): void {
  const command = program
    .command('watch')
    .description("keep a warehouse's tables healthy as the stack would, with no AWS, until stopped")
    .argument('<warehouse>', 'the folder that holds the tables; nothing outside it is changed')
    .option('--interval <duration>', 'between checks for new commits (default: 5s)')
    .option('--schedule <duration>', 'between checks for the jobs other than compaction (default: 5m)')
    .option('--include <patterns>', 'only these tables, as in db.*,logs.clicks')
    .option('--exclude <patterns>', 'not these tables')
    .option('--dry-run', 'show what is due, change nothing and end')
    .option('--json', 'print each event as a line of JSON')
  const overrides = addMaintenanceFlags(command)
  withConnectionFlags(command).action((folder: string, flags: Flags) => watch(folder, flags, overrides()))
}
