import { tuneRuntime } from '../shared/base/tune-runtime.ts'
import { rewriteStep } from '../shared/workflow/steps/rewrite.ts'
import { loggedStep } from './support/log.ts'
import { openStepPorts } from './support/step-ports.ts'

tuneRuntime()

const ports = await openStepPorts()

export const handler = loggedStep('rewrite', rewriteStep.bind(undefined, ports), (outcome) => outcome)
