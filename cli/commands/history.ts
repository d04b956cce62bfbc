import type { Command } from 'commander'

const commands: ((program: Command) => void)[] = []

export function addHistoryCommands(program: Command): void {
  for (const add of commands) add(program)
}
