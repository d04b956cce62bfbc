// Makes the automatic tags of a warehouse's Paimon tables, on the schedule.
import type { Ports } from '../../base/ports.ts'
import { maintainPaimonTable } from '../../maintenance/paimon/automatic.ts'
import { PaimonTable, paimonTablesIn } from '../../paimon/table.ts'
import { isChosen } from '../scope.ts'
import type { WatchOptions } from './watcher.ts'

export class PaimonWatcher {
  readonly #ports: Pick<Ports, 'store' | 'clock'>
  readonly #options: WatchOptions
  /** Each table's problems at the last look, which are not reported again. */
  #said = new Map<string, string[]>()
  #scheduledMs = Number.NEGATIVE_INFINITY

  constructor(ports: Pick<Ports, 'store' | 'clock'>, options: WatchOptions) {
    this.#ports = ports
    this.#options = options
  }

  /** Returns the tables that it knows of. Throws only if they cannot be listed. */
  async poll(): Promise<string[]> {
    const { store, clock } = this.#ports
    const { deployment, scheduleMs, signal, onEvent } = this.#options
    const { scope } = deployment
    if (!scope.pathBased || clock.now() < this.#scheduledMs + scheduleMs) return [...this.#said.keys()]
    this.#scheduledMs = clock.now()
    const said = new Map<string, string[]>()
    for (const table of await paimonTablesIn(store, scope.warehouse)) {
      if (signal.aborted || !isChosen(scope, table)) continue
      if (!this.#said.has(table)) onEvent({ event: 'found', table })
      said.set(table, await this.#attend(table))
    }
    this.#said = said
    return [...said.keys()]
  }

  /** Returns the table's problems. */
  async #attend(table: string): Promise<string[]> {
    const { store, clock } = this.#ports
    const { deployment, onEvent } = this.#options
    const request = { dryRun: deployment.observeOnly }
    const { tags, skipped, errors } = await maintainPaimonTable(new PaimonTable(store, table), clock, request)
    if (tags) onEvent({ event: 'tags', ...tags })
    const problems = [
      ...skipped.filter(({ job }) => job === 'tags').map(({ reason }) => ({ event: 'skipped' as const, reason })),
      ...errors.map(({ message }) => ({ event: 'failed' as const, reason: message })),
    ]
    for (const problem of problems) if (!this.#said.get(table)?.includes(problem.reason)) onEvent({ ...problem, table })
    return problems.map(({ reason }) => reason)
  }
}
