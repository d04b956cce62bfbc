import { commitStep } from '../shared/workflow/steps/commit.ts'
import { readConfig } from './support/config.ts'
import { loggedStep } from './support/log.ts'
import { openStepPorts } from './support/step-ports.ts'

const ports = await openStepPorts(readConfig())

export const handler = loggedStep('commit', commitStep.bind(undefined, ports), ({ run }) => ({ totals: run.totals }))
