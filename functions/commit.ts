import { commitStep } from '../shared/maintenance/workflow/commit-step.ts'
import { readConfig } from './support/config.ts'
import { openStepPorts } from './support/step-ports.ts'

export const handler = commitStep.bind(undefined, await openStepPorts(readConfig()))
