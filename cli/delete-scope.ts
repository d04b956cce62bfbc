// The flag that says where a command may delete.
import type { Command } from 'commander'
import type { ConnectionFlags } from '../library/open.ts'
import { absoluteLocation } from '../shared/adapters/files/paths.ts'
import type { Catalog } from '../shared/base/catalog.ts'
import { UsageError } from '../shared/base/errors.ts'
import type { Bounds } from '../shared/maintenance/cleanup/delete-scope.ts'
import { type Claim, readClaims } from '../shared/maintenance/cleanup/table-locations.ts'

export interface DeletingFlags extends ConnectionFlags {
  deleteWithin?: string[]
  dryRun?: boolean
  json?: boolean
}

function addFolder(folder: string, earlier: string[] = []): string[] {
  if (folder.trim() === '') throw new UsageError('--delete-within is empty, but it takes a folder')
  return [...earlier, absoluteLocation(folder)]
}

export function withDeletingFlags(command: Command): Command {
  return command
    .option(
      '--delete-within <folder>',
      "where files may be deleted; repeatable, and in place of the default, the table's folder",
      addFolder,
    )
    .option('--dry-run', 'show what would go and change nothing')
    .option('--json', 'print the result as JSON')
}

/** `catalogs` list the tables that could share a folder with the one in hand. */
export function boundsFrom(flags: DeletingFlags, catalogs: Catalog[]): Bounds {
  let claims: Promise<Claim[]> | undefined
  return {
    within: flags.deleteWithin,
    pathBased: flags.catalog === undefined,
    claims() {
      claims ??= Promise.all(catalogs.map(readClaims)).then((lists) => lists.flat())
      return claims
    },
  }
}
