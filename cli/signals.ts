// Handles Ctrl-C, a kill and a closed terminal. The first signal lets the work clean up. A second exits at once, safely.

import { constants } from 'node:os'
import { openPaimon, type Session, withSignal } from '../library/session.ts'
import { FirnError } from '../shared/base/errors.ts'
import { EXIT_FAILURE } from './output/print.ts'

const stop = new AbortController()
export const stopSignal = stop.signal

/** Aborts `stopSignal` on a signal. `onStop` is given the shell's exit code for it. */
export function trapSignals(notice: string, onStop?: (exitCode: number) => void): void {
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    const exitCode = 128 + constants.signals[name]
    process.on(name, () => {
      if (stopSignal.aborted) process.exit(onStop ? exitCode : EXIT_FAILURE)
      console.error(`${notice} Signal again to stop at once.`)
      onStop?.(exitCode)
      stop.abort(new FirnError('interrupted; what was not yet committed has been undone'))
    })
  }
}

/** Makes a job stop at a signal and clean up, so that it leaves no lock and no half-written file. */
export function stoppable(session: Session, { dryRun }: { dryRun?: boolean }): Session {
  if (dryRun) return session
  trapSignals('Cleaning up.', (exitCode) =>
    process.once('exit', () => {
      process.exitCode = exitCode
    }),
  )
  return withSignal(session, stopSignal)
}

/** A change to a Paimon table takes no lock and heeds no signal, so the first one ends it. */
export async function stoppableUnlessPaimon(session: Session, table: string, flags: { dryRun?: boolean }) {
  return (await openPaimon(session, table)) ? session : stoppable(session, flags)
}
