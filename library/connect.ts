// The library opens tables as the command does, so that both take the same names and make the same checks.

import { absoluteLocation } from '../shared/adapters/files/paths.ts'
import { UsageError } from '../shared/base/errors.ts'
import { compactTable } from '../shared/maintenance/compaction/run.ts'
import { expireSnapshots } from '../shared/maintenance/expiry/expire.ts'
import { inspectTable } from '../shared/maintenance/inspect/inspect.ts'
import { maintainTable } from '../shared/maintenance/maintain.ts'
import { rewriteManifests } from '../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../shared/maintenance/orphans/remove.ts'
import { checkSettings } from '../shared/policy/policy.ts'
import type { ConnectOptions } from './connect-options.ts'
import { deleteScopeFrom, openConnection } from './open.ts'
import type { CompactOptions, DeleteOptions, FirnClient, InspectOptions } from './types.ts'

type Options = CompactOptions & DeleteOptions & InspectOptions

const REWRITING = ['branch', 'rewriteAll', 'dryRun'] as const
const DELETING = ['deleteWithin', 'dryRun'] as const

/** Opens a client, which needs no closing. A table in a folder needs no options, no service and no credentials. */
export async function connect(connection: ConnectOptions = {}): Promise<FirnClient> {
  const ports = await openConnection(connection)

  /** Builds a job's request. It refuses an unknown option, since a misspelt `dryRun` would change the table. */
  function requestOf(table: string, options: Options = {}, known: readonly (keyof Options)[]) {
    const names: string[] = ['policy', ...known]
    const stray = Object.keys(options).find((name) => !names.includes(name))
    if (stray !== undefined) throw new UsageError(`there is no option ${stray} here, only ${names.join(', ')}`)
    const { policy = {}, deleteWithin, ...rest } = options
    if (deleteWithin?.some((folder) => folder.trim() === '')) throw new UsageError('deleteWithin has an empty folder')
    const overrides = Object.fromEntries(Object.entries(policy).map(([name, value]) => [name, String(value)]))
    checkSettings(overrides)
    const deleteScope = deleteScopeFrom(
      { catalog: connection.catalog, deleteWithin: deleteWithin?.map(absoluteLocation) },
      connection.catalog === undefined ? [] : [ports.catalog],
    )
    return { ...rest, table, overrides, deleteScope }
  }

  return {
    inspect: async (table, options) => inspectTable(ports, requestOf(table, options, ['branch', 'orphans'])),
    compact: async (table, options) => compactTable(ports, requestOf(table, options, ['where', ...REWRITING])),
    rewriteManifests: async (table, options) => rewriteManifests(ports, requestOf(table, options, REWRITING)),
    expire: async (table, options) => expireSnapshots(ports, requestOf(table, options, DELETING)),
    removeOrphans: async (table, options) => removeOrphans(ports, requestOf(table, options, DELETING)),
    maintain: async (table, options) => maintainTable(ports, requestOf(table, options, DELETING)),
  }
}
