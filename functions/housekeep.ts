import { housekeepStep } from '../shared/workflow/steps/housekeep.ts'
import { readConfig } from './support/config.ts'
import { loggedStep } from './support/log.ts'
import { openStepPorts } from './support/step-ports.ts'

const ports = await openStepPorts(readConfig())

export const handler = loggedStep('housekeep', housekeepStep.bind(undefined, ports), ({ run, again }) => ({
  housekeeping: run.housekeeping,
  again,
}))
