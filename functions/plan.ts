import { planStep } from '../shared/maintenance/workflow/plan-step.ts'
import { readConfig } from './support/config.ts'
import { openStepPorts } from './support/step-ports.ts'

export const handler = planStep.bind(undefined, await openStepPorts(readConfig()))
