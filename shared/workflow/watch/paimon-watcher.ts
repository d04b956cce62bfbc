// Makes the automatic tags of a warehouse's Paimon tables, on the schedule.
import type { Ports } from '../../base/ports.ts'
import { maintainPaimonTable } from '../../maintenance/paimon/automatic.ts'
import { PaimonTable, paimonTablesIn } from '../../paimon/table.ts'
import { isChosen } from '../scope.ts'
import type { WatchOptions } from './watcher.ts'

export class PaimonWatcher {
  readonly #ports: Pick<Ports, 'store' | 'clock'>
  readonly #options: WatchOptions
  /** Each table's problems at the last poll, which are not reported again. */
  #reported = new Map<string, string[]>()
  #scheduledMs = Number.NEGATIVE_INFINITY

  constructor(ports: Pick<Ports, 'store' | 'clock'>, options: WatchOptions) {
    this.#ports = ports
    this.#options = options
  }

  /** Maintains the tables if the schedule is due, and returns their names. Throws only if they cannot be listed. */
  async poll(): Promise<string[]> {
    const { store, clock } = this.#ports
    const { deployment, scheduleMs, signal, onEvent } = this.#options
    const { scope } = deployment
    if (!scope.pathBased || clock.now() < this.#scheduledMs + scheduleMs) return [...this.#reported.keys()]
    this.#scheduledMs = clock.now()
    const reported = new Map<string, string[]>()
    for (const table of await paimonTablesIn(store, scope.warehouse)) {
      if (signal.aborted || !isChosen(scope, table)) continue
      if (!this.#reported.has(table)) onEvent({ event: 'found', table })
      reported.set(table, await this.#maintain(table))
    }
    this.#reported = reported
    return [...reported.keys()]
  }

  /** Maintains one table, and returns its problems. */
  async #maintain(table: string): Promise<string[]> {
    const { store, clock } = this.#ports
    const { deployment, onEvent } = this.#options
    const request = { dryRun: deployment.observeOnly }
    const { tags, skipped, errors } = await maintainPaimonTable(new PaimonTable(store, table), clock, request)
    if (tags) onEvent({ event: 'tags', ...tags })
    const problems = [
      ...skipped.filter(({ job }) => job === 'tags').map(({ reason }) => ({ event: 'skipped' as const, reason })),
      ...errors.map(({ message }) => ({ event: 'failed' as const, reason: message })),
    ]
    for (const problem of problems)
      if (!this.#reported.get(table)?.includes(problem.reason)) onEvent({ ...problem, table })
    return problems.map(({ reason }) => reason)
  }
}
