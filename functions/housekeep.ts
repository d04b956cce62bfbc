import { housekeepStep } from '../shared/workflow/steps/housekeep.ts'
import { loggedStep } from './support/log.ts'
import { openStepPorts } from './support/step-ports.ts'

const ports = await openStepPorts()

export const handler = loggedStep('housekeep', housekeepStep.bind(undefined, ports), ({ run, again }) => ({
  housekeeping: run.housekeeping,
  again,
}))
