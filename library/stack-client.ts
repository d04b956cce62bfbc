// Watches and controls a deployed stack. The commands `status`, `pause` and `resume` are these calls.
import { systemClock as clock } from '../shared/base/clock.ts'
import { UsageError } from '../shared/base/errors.ts'
import { duration } from '../shared/base/quantities.ts'
import { systemRandom as random } from '../shared/base/random.ts'
import { parseSetting } from '../shared/policy/option.ts'
import { isLocation } from '../shared/workflow/scope.ts'
import { type PauseReport, pauseTables, resumeTables } from '../shared/workflow/status/pause.ts'
import { type StatusReport, stackStatus } from '../shared/workflow/status/report.ts'
import { checkOptions, refuseUnknown } from './options.ts'
import { findStateTable, openQueue, openStateTable } from './stack.ts'
import { splitAtCommas } from './table-list.ts'

export interface StackOptions {
  /** The stack's `StateTable` output. Default: the region's only one. */
  stateTable?: string
  region?: string
}

export interface StatusOptions {
  /** Patterns for tables to leave out. */
  exclude?: string[]
  /** Ends the waits that follow a failure, and asks the stack to do now whatever is due. */
  runNow?: boolean
  /** The stack's queue, for `runNow` on a stack of the first release that has evaluated no table. */
  queueUrl?: string
  dryRun?: boolean
}

export interface PauseOptions {
  /** How long, such as `2h`. Default: until it is resumed. */
  for?: string
  dryRun?: boolean
  /** Ends the wait for commits under way. The pause stays in force. */
  signal?: AbortSignal
  /** Is called while a commit or deletion of this table is waited for. */
  onWait?(table: string): void
}

/** Each method is the command of the same name, and gives what its `--json` prints. With no pattern, it takes every table. */
export interface StackClient {
  status(pattern?: string, options?: StatusOptions): Promise<StatusReport>
  /** Resolves once no run of the stack can commit to the tables or delete their files. */
  pause(pattern?: string, options?: PauseOptions): Promise<PauseReport>
  resume(pattern?: string, options?: { dryRun?: boolean }): Promise<PauseReport>
}

/** An empty pattern, as from an unset variable, must not stand for every table. */
function patternsIn(text = '*'): string[] {
  if (typeof text !== 'string')
    throw new UsageError("the pattern is a string, such as 'raw.*,logs.*'; options follow it")
  const patterns = splitAtCommas(text)
  if (patterns.length === 0) throw new UsageError('the pattern is empty; leave it out for every table')
  return [...new Set(patterns)]
}

/** Finds a deployed stack. The client needs no closing. */
export async function connectStack(stack: StackOptions = {}): Promise<StackClient> {
  refuseUnknown(stack, ['stateTable', 'region'])
  const { region } = stack
  const stateTable = stack.stateTable ?? (await findStateTable(region))
  const records = await openStateTable(stateTable, region)
  const ports = { records, clock, random, openQueue: (url: string) => openQueue(url, region) }
  return {
    async status(pattern, options = {}) {
      checkOptions(options, ['exclude', 'runNow', 'queueUrl', 'dryRun'])
      const parts = pattern === undefined ? undefined : patternsIn(pattern)
      // A comma may be part of a folder's name.
      const patterns = pattern?.includes('/') && !parts?.every(isLocation) ? [pattern] : parts
      return stackStatus(ports, { ...options, stateTable, patterns })
    },
    async pause(pattern, options = {}) {
      refuseUnknown(options, ['for', 'dryRun', 'signal', 'onWait'])
      const forMs = parseSetting(duration(1), '--for', options.for)
      return pauseTables({ ...ports, signal: options.signal }, { ...options, patterns: patternsIn(pattern), forMs })
    },
    async resume(pattern, options = {}) {
      refuseUnknown(options, ['dryRun'])
      return resumeTables(ports, { ...options, patterns: patternsIn(pattern) })
    },
  }
}
