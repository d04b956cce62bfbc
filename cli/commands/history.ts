import type { Command } from 'commander'
import { addRewriteManifests } from './rewrite-manifests.ts'

const commands: ((program: Command) => void)[] = [addRewriteManifests]

export function addHistoryCommands(program: Command): void {
  for (const add of commands) add(program)
}
