// The flags that say which deployed stack is meant.
import { type Command, Option as Flag } from 'commander'

export const stateTableFlag = (): Flag =>
  new Flag('--state-table <name>', "the stack's StateTable, where the region has several").env('FIRN_STATE_TABLE')

export function withStackFlags(command: Command): Command {
  return command
    .addOption(stateTableFlag())
    .option('--region <region>', 'the AWS region, where not the one of your AWS settings')
}
