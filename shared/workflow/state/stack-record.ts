// What a deployment tells the commands about itself. A stack of the first release has no such record.
import type { RecordKey, RecordStore } from '../../base/record-store.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import type { Deployment } from '../ports.ts'

export interface StackRecord {
  version: 1
  /** The version of firn that was deployed. */
  release: string
  deployedMs: number
  deployment: Deployment
  /** The functions' configuration of the catalog, which holds no secret. */
  catalog: { type: string }
  /** The encryption that the functions' writes ask for, by bucket or folder. */
  encryption?: Record<string, { type: string; key?: string }>
  queueUrl: string
  stateMachineArn: string
  /** Each function's ARN, by its name in `functions/`. */
  functions: Record<string, string>
  /** The names of the EventBridge rules, by what they send. */
  eventRules: Record<'write' | 'burst' | 'schedule', string>
  /** The EventBridge expression of the schedule, such as `rate(1 hour)`. */
  schedule: string
  /** The rewrites that one run has at once. */
  maxConcurrency: number
  /** How many Lambda functions the account could run at once, when the stack was deployed. */
  concurrencyQuota?: number
}

export const STACK_RECORD: RecordKey = { subject: 'stack', kind: 'deployment' }

export async function readStackRecord(records: RecordStore): Promise<StackRecord | undefined> {
  const stored = await records.get(STACK_RECORD)
  return stored && expectVersion1<StackRecord>(stored.value, "The stack's record")
}

/** The account's quota that is left to others: two evaluations, which the queue's mapping allows at once. */
export const EVALUATORS = 2
/** Above this, a larger quota raises no default, so that firn leaves most of it to the account's other functions. */
const MOST_OF_A_QUOTA = 400

/** Returns how many runs may go on at once: the operator's limit, or as many as the account's quota has room for. */
export function runLimitOf({ deployment, concurrencyQuota = 10, maxConcurrency }: StackRecord): number {
  const room = Math.min(concurrencyQuota, MOST_OF_A_QUOTA) - EVALUATORS
  return deployment.maxRuns ?? Math.max(1, Math.floor(room / maxConcurrency))
}
