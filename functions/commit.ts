import { commitStep } from '../shared/workflow/steps/commit.ts'
import { loggedStep } from './support/log.ts'
import { openStepPorts } from './support/step-ports.ts'

const ports = await openStepPorts()

export const handler = loggedStep('commit', commitStep.bind(undefined, ports), ({ run }) => ({ totals: run.totals }))
