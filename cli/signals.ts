// Handles Ctrl-C, a kill and a closed terminal. The first signal lets the work clean up. A second exits at once, safely.

import { constants } from 'node:os'
import { FirnError } from '../shared/base/errors.ts'
import type { Ports } from '../shared/base/ports.ts'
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
export function stoppable(ports: Ports, { dryRun }: { dryRun?: boolean }): Ports {
  if (dryRun) return ports
  trapSignals('Cleaning up.', (exitCode) =>
    process.once('exit', () => {
      process.exitCode = exitCode
    }),
  )
  return { ...ports, signal: stopSignal }
}
