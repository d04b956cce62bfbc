import { StateMachine, type StateMachineDefinition } from 'aws-local-stepfunctions'
import { messageOf } from '../../shared/base/errors.ts'

export interface Execution {
  name: string
  status: 'running' | 'succeeded' | 'failed'
  cause?: string
}

interface States {
  States: Record<string, { Resource?: string; ItemProcessor?: States }>
}

const RETRY_INTERVAL_MS = 50

// The interpreter needs this, and Node 20 lacks it.
if (!('withResolvers' in Promise)) {
  Object.assign(Promise, {
    withResolvers() {
      const resolvers = {}
      const promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }))
      return { promise, ...resolvers }
    },
  })
}

/** Runs the synthesized definition on aws-local-stepfunctions. `invoke` is given the resource of each task. */
export function localWorkflow(definitionJson: string, invoke: (resource: string, input: unknown) => Promise<unknown>) {
  const definition: StateMachineDefinition = JSON.parse(definitionJson)
  const machine = new StateMachine(definition, { validationOptions: { checkArn: false } })
  const tasks = tasksOf(definition as States)
  const overrides = {
    taskResourceLocalHandlers: Object.fromEntries(
      tasks.map(([state, resource]) => [state, (input: unknown) => invoke(resource, input) as Promise<null>]),
    ),
    retryIntervalOverrides: Object.fromEntries(tasks.map(([state]) => [state, RETRY_INTERVAL_MS])),
  }

  const executions: Execution[] = []
  function start(name: string, input: string): void {
    if (executions.some((execution) => execution.name === name)) return
    const execution: Execution = { name, status: 'running' }
    executions.push(execution)
    machine.run(JSON.parse(input), { overrides }).result.then(
      () => Object.assign(execution, { status: 'succeeded' }),
      (error: Error) => Object.assign(execution, { status: 'failed', cause: messageOf(error.cause ?? error) }),
    )
  }
  return { executions, start }
}

function tasksOf({ States }: States): [state: string, resource: string][] {
  return Object.entries(States).flatMap(([state, { Resource, ItemProcessor }]): [string, string][] => {
    if (ItemProcessor) return tasksOf(ItemProcessor)
    return Resource ? [[state, Resource]] : []
  })
}
