import { type EvaluateMessage, evaluateMessage } from '../messages.ts'
import type { QueuePorts } from '../ports.ts'
import { isChosen, listingFor } from '../scope.ts'

const SEND_AT = 500

/** Queues an evaluation of every chosen table, which catches whatever the events missed. */
export async function scheduleEvaluations({ catalog, queue, deployment }: QueuePorts): Promise<{ tables: number }> {
  const messages: EvaluateMessage[] = []
  let tables = 0
  for await (const { name } of catalog.listTables(listingFor(deployment.scope))) {
    if (!isChosen(deployment.scope, name)) continue
    tables++
    messages.push(evaluateMessage(name, 'schedule'))
    if (messages.length === SEND_AT) await queue.send(messages.splice(0))
  }
  await queue.send(messages)
  return { tables }
}
