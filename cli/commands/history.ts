import type { Command } from 'commander'
import { addRewriteManifests } from './rewrite-manifests.ts'
import { addRollback } from './rollback.ts'
import { addTag } from './tag.ts'

const commands: ((program: Command) => void)[] = [addRewriteManifests, addTag, addRollback]

export function addHistoryCommands(program: Command): void {
  for (const add of commands) add(program)
}
