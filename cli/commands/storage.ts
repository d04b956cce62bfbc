import type { Command } from 'commander'
import { addExpire, addRemoveOrphans } from './delete-files.ts'
import { addMaintain } from './maintain.ts'

export function addStorageCommands(program: Command): void {
  addMaintain(program)
  addExpire(program)
  addRemoveOrphans(program)
}
