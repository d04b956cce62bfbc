import { planStep } from '../shared/workflow/steps/plan.ts'
import { loggedStep } from './support/log.ts'
import { openStepPorts } from './support/step-ports.ts'

const ports = await openStepPorts()

export const handler = loggedStep('plan', planStep.bind(undefined, ports), ({ run, groups, folder }) => ({
  round: run.rounds,
  groups: groups.length,
  folder,
}))
