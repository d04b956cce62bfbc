import type { Ports } from '../shared/base/ports.ts'
import { type ConnectionFlags, connect } from './connection.ts'
import { stopSignal, trapSignals } from './signals.ts'

/** For a command that changes tables, and so must not die holding a lock or with files half written. */
export async function connectToChange(flags: ConnectionFlags & { dryRun?: boolean }): Promise<Ports> {
  const ports = await connect(flags)
  if (flags.dryRun) return ports
  trapSignals('Cleaning up.', (exitCode) =>
    process.once('exit', () => {
      process.exitCode = exitCode
    }),
  )
  return { ...ports, signal: stopSignal }
}
