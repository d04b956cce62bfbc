// Ctrl-C, a kill and a closed terminal. The first lets the work clean up. A second does not wait, which harms no table.

import { constants } from 'node:os'
import { FirnError } from '../shared/base/errors.ts'
import type { Ports } from '../shared/base/ports.ts'
import { EXIT_FAILURE } from './output/print.ts'

const stop = new AbortController()
export const stopSignal = stop.signal

/** `onStop` is given the exit code by which a shell tells of that signal. */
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

/** For a job that must not die holding a lock or with files half written. It stops at the signal, and cleans up. */
export function stoppable(ports: Ports, { dryRun }: { dryRun?: boolean }): Ports {
  if (dryRun) return ports
  trapSignals('Cleaning up.', (exitCode) =>
    process.once('exit', () => {
      process.exitCode = exitCode
    }),
  )
  return { ...ports, signal: stopSignal }
}
