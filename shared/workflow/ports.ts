import type { Executions } from '../base/executions.ts'
import type { Ports } from '../base/ports.ts'
import type { Queue } from '../base/queue.ts'
import type { RecordStore } from '../base/record-store.ts'
import type { Layers } from '../policy/option.ts'
import type { Scope } from './scope.ts'

/** What the operator chose when deploying. */
export interface Deployment {
  scope: Scope
  /** By property name. Table properties beat them. */
  settings: Record<string, string>
  /** The flags of `firn watch`. They beat table properties. */
  overrides?: Record<string, string>
  /** Where runs keep their plans and results. */
  workFolder: string
  /** Folders besides the warehouse in which its tables may keep data files. */
  dataFolders?: string[]
  /** Looks say what is due, and start no run. */
  observeOnly?: boolean
  /** The most input that compaction takes up in a day, over all tables. */
  dailyBytes?: number
}

export interface StepPorts extends Ports {
  records: RecordStore
  deployment: Deployment
}

export interface QueuePorts extends StepPorts {
  queue: Queue
}

export interface EvaluationPorts extends QueuePorts {
  executions: Executions
}

export function layersOf({ deployment: { settings, overrides } }: StepPorts): Layers {
  return { settings, overrides }
}
