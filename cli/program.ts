import { Command } from 'commander'
import { VERSION } from '../shared/base/version.ts'
import { addDoctor } from './commands/doctor.ts'
import { addImport } from './commands/import.ts'
import { addInspect } from './commands/inspect.ts'
import { addJobs } from './commands/job.ts'
import { addMaintain } from './commands/maintain.ts'
import { addPauseAndResume } from './commands/pause.ts'
import { addProperties } from './commands/properties.ts'
import { addRegister } from './commands/register.ts'
import { addRollback } from './commands/rollback.ts'
import { addStatus } from './commands/status.ts'
import { addTag } from './commands/tag.ts'
import { addWatch } from './commands/watch.ts'
import { withoutFlagValue } from './secret-arguments.ts'

/** The commands, in the order of the help and of the reference page. */
const COMMANDS = [
  addInspect,
  addJobs,
  addMaintain,
  addWatch,
  addProperties,
  addTag,
  addRollback,
  addImport,
  addRegister,
  addStatus,
  addPauseAndResume,
  addDoctor,
]

export function createProgram(): Command {
  const program = new Command('firn')
    .description('Keeps Apache Iceberg tables healthy with no cluster.')
    .version(VERSION)
    .configureOutput({ outputError: (text, write) => write(withoutFlagValue(text).replace(/^error:/, 'firn:')) })
    .showHelpAfterError('(add --help for usage)')
    .exitOverride()
  for (const add of COMMANDS) add(program)
  return program
}
