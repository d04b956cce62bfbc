// The flag that says where a command may delete.
import type { Command } from 'commander'
import { absoluteLocation } from '../shared/adapters/files/paths.ts'
import { UsageError } from '../shared/base/errors.ts'
import type { ConnectionFlags } from './connection.ts'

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
