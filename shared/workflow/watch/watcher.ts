// Runs the stack's evaluations and runs in one process. Polling replaces events, and memory the queue and the records.
import { messageOf } from '../../base/errors.ts'
import { joinLocation } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import type { AutomaticTagsReport } from '../../maintenance/tags/automatic.ts'
import { evaluateTable } from '../evaluate/evaluate-table.ts'
import { type EvaluateMessage, mergeTriggers, type Trigger } from '../messages.ts'
import type { Deployment, EvaluationPorts } from '../ports.ts'
import type { Run, RunReport } from '../run.ts'
import { isChosen, listingFor } from '../scope.ts'
import { type LastEvaluation, readTableState } from '../state/table-state.ts'
import { inProcess, playRun } from '../steps/driver.ts'
import { memoryRecords } from './memory-records.ts'
import { PaimonWatcher } from './paimon-watcher.ts'

/** One line of what `firn watch --json` prints. */
export type WatchEvent = { table: string } & (
  | { event: 'found' }
  | ({ event: 'run' } & RunReport)
  | ({ event: 'due' } & NonNullable<LastEvaluation['observed']>)
  | ({ event: 'tags' } & AutomaticTagsReport)
  | { event: 'skipped' | 'failed'; reason: string }
)

export interface WatchOptions {
  deployment: Deployment
  /** The time between scheduled evaluations, which also find the housekeeping jobs that are due. */
  scheduleMs: number
  signal: AbortSignal
  onEvent(event: WatchEvent): void
  /** Removes a folder of the deployment's work folder. */
  discard(folder: string): Promise<void>
}

interface Watched {
  metadataLocation?: string
  scheduledMs: number
  /** The problems of the last evaluation, which are not reported again. */
  reported: string[]
  runFolders: string[]
}

export class Watcher {
  readonly #ports: EvaluationPorts
  readonly #options: WatchOptions
  readonly #paimon: PaimonWatcher
  readonly #tables = new Map<string, Watched>()
  readonly #pending = new Map<string, Trigger>()
  readonly #wakeUps = new Map<string, number>()
  readonly #started: Run[] = []

  constructor(ports: Ports, options: WatchOptions) {
    this.#options = options
    this.#paimon = new PaimonWatcher(ports, options)
    const send = async (messages: readonly EvaluateMessage[]) => {
      for (const { table, trigger, wakeUpMs } of messages) {
        if (wakeUpMs) this.#wakeUps.set(table, wakeUpMs)
        else this.#pending.set(table, mergeTriggers(trigger, this.#pending.get(table)))
      }
    }
    const start = async (_name: string, { run }: { run: Run }) => void this.#started.push(run)
    const { deployment } = options
    this.#ports = { ...ports, deployment, records: memoryRecords(), queue: { send }, executions: { start } }
  }

  /** Evaluates each table that is new, changed or queued. Throws only if the tables cannot be listed. */
  async poll(): Promise<{ tables: number }> {
    const { catalog, clock, deployment } = this.#ports
    const { scheduleMs, signal, onEvent } = this.#options
    const paimonTables = new Set(await this.#paimon.poll())
    const listed = new Set<string>()
    for await (const { name: table, metadataLocation } of catalog.listTables(listingFor(deployment.scope))) {
      if (signal.aborted) break
      if (!isChosen(deployment.scope, table) || paimonTables.has(table)) continue
      listed.add(table)
      if (!this.#tables.has(table)) onEvent({ event: 'found', table })
      const watched = this.#tables.get(table) ?? { scheduledMs: Number.NEGATIVE_INFINITY, reported: [], runFolders: [] }
      this.#tables.set(table, watched)

      const isChanged = metadataLocation === undefined || metadataLocation !== watched.metadataLocation
      const isScheduled = clock.now() >= watched.scheduledMs + scheduleMs
      const isWoken =
        clock.now() >= (this.#wakeUps.get(table) ?? Number.POSITIVE_INFINITY) && this.#wakeUps.delete(table)
      const trigger = isScheduled
        ? 'schedule'
        : (this.#pending.get(table) ?? (isChanged || isWoken ? 'write' : undefined))
      if (trigger === undefined) continue
      if (isScheduled) watched.scheduledMs = clock.now()
      watched.metadataLocation = metadataLocation
      this.#pending.delete(table)
      await this.#evaluate(table, trigger, watched).catch((error) => {
        this.#report(watched, { event: 'failed', table }, [messageOf(error)])
      })
    }
    for (const table of this.#tables.keys()) if (!listed.has(table)) this.#tables.delete(table)
    return { tables: listed.size + paimonTables.size }
  }

  async #evaluate(table: string, trigger: Trigger, watched: Watched): Promise<void> {
    const { signal, onEvent } = this.#options
    const evaluation = await evaluateTable(this.#ports, { table, trigger })
    if (evaluation.outcome === 'left-alone') this.#report(watched, { event: 'skipped', table }, [evaluation.reason])
    if (evaluation.outcome === 'deferred') {
      const until = new Date(evaluation.untilMs ?? 0).toISOString()
      this.#report(watched, { event: 'skipped', table }, [`work waits until ${until}: ${evaluation.reason}`])
    }
    if (evaluation.outcome === 'nothing') {
      const { lastLook } = await readTableState(this.#ports, table)
      this.#report(watched, { event: 'skipped', table }, lastLook?.reasons ?? [])
    }
    if (evaluation.outcome === 'observed') {
      const { outcome, history, ...work } = evaluation
      onEvent({ event: 'due', table, ...work })
    }
    for (const run of this.#started.splice(0)) {
      watched.runFolders.push(joinLocation(this.#ports.deployment.workFolder, run.id))
      onEvent({ event: 'run', ...(await playRun(inProcess(this.#ports, signal), run)) })
      await this.#discardRuns(table, watched)
    }
  }

  #report(watched: Watched, subject: { event: 'skipped' | 'failed'; table: string }, reasons: string[]): void {
    for (const reason of reasons) if (!watched.reported.includes(reason)) this.#options.onEvent({ ...subject, reason })
    watched.reported = reasons
  }

  /** Removes the folders of finished runs, except those with the marks of an orphan listing or a stopped round. */
  async #discardRuns(table: string, watched: Watched): Promise<void> {
    const { sweep, stoppedRounds = [] } = await readTableState(this.#ports, table)
    const marks = [sweep?.last?.marks, sweep?.current?.marks, ...stoppedRounds]
    for (const folder of watched.runFolders.splice(0)) {
      if (marks.some((file) => file?.startsWith(folder))) watched.runFolders.push(folder)
      else await this.#options.discard(folder)
    }
  }
}
