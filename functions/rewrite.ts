import { rewriteStep } from '../shared/maintenance/workflow/rewrite-step.ts'
import { readConfig } from './support/config.ts'
import { openStepPorts } from './support/step-ports.ts'

export const handler = rewriteStep.bind(undefined, await openStepPorts(readConfig()))
