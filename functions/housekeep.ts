import { housekeepStep } from '../shared/maintenance/workflow/housekeep-step.ts'
import { readConfig } from './support/config.ts'
import { openStepPorts } from './support/step-ports.ts'

export const handler = housekeepStep.bind(undefined, await openStepPorts(readConfig()))
