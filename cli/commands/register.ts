import type { Command } from 'commander'
import { registerIn } from '../../library/register.ts'
import { openSession } from '../../library/session.ts'
import type { Registration } from '../../shared/maintenance/register.ts'
import { type ConnectionFlags, withConnectionFlags } from '../connection.ts'
import { printResult } from '../output/print.ts'

function describe({ table, outcome, location }: Registration): string[] {
  return [
    `${outcome === 'planned' ? 'Would register' : 'Registered'} ${table}, at ${location}.`,
    'Every writer must commit through this catalog, which sees no other commits.',
  ]
}

export function addRegister(program: Command): void {
  const command = program
    .command('register')
    .description('add an existing table to a catalog (by default, dynamodb)')
    .argument('<name>', 'db.table')
    .argument('<metadata-file>', "the location of the table's current metadata file")
    .option('--dry-run', 'check the name and the file, and change nothing')
    .option('--json', 'print the result as JSON')

  withConnectionFlags(command).action(
    async (table: string, file: string, flags: ConnectionFlags & { dryRun?: boolean; json?: boolean }) => {
      const session = await openSession({ ...flags, catalog: flags.catalog ?? 'dynamodb' })
      printResult(await registerIn(session, table, file, flags), flags.json, describe)
    },
  )
}
