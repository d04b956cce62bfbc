#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import { VERSION } from '../shared/base/version.ts'
import { addCompact } from './commands/compact.ts'
import { addHistoryCommands } from './commands/history.ts'
import { addInspect } from './commands/inspect.ts'
import { addRegister } from './commands/register.ts'
import { addStorageCommands } from './commands/storage.ts'
import { EXIT_WRONG_CALL, printError, printJsonError } from './output/print.ts'

// The SDK's notice about Node 20 is not the user's concern: its version is locked in the bundle.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
})

const program = new Command('firn')
  .description('Keeps Apache Iceberg tables healthy with no cluster.')
  .version(VERSION)
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'firn:')) })
  .showHelpAfterError('(add --help for usage)')
  .exitOverride()

addInspect(program)
addCompact(program)
addStorageCommands(program)
addHistoryCommands(program)
addRegister(program)

try {
  await program.parseAsync()
} catch (error) {
  const json = process.argv.includes('--json')
  if (!(error instanceof CommanderError)) process.exitCode = printError(error, json)
  else if (error.exitCode !== 0) {
    // Commander has already written it to standard error.
    if (json) printJsonError(error.message.replace(/^error: /, ''))
    process.exitCode = EXIT_WRONG_CALL
  }
}
