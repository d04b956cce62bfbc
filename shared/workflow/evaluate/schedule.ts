import { type EvaluateMessage, evaluateMessage } from '../messages.ts'
import type { QueuePorts } from '../ports.ts'
import { isChosen, listingFor } from '../scope.ts'

const SEND_AT = 500

/** Queues a look at every chosen table, which catches whatever the events missed. */
export async function scheduleEvaluations({ catalog, queue, deployment }: QueuePorts): Promise<{ tables: number }> {
  const looks: EvaluateMessage[] = []
  let tables = 0
  for await (const { name } of catalog.listTables(listingFor(deployment.scope))) {
    if (!isChosen(deployment.scope, name)) continue
    tables++
    looks.push(evaluateMessage(name, 'schedule'))
    if (looks.length === SEND_AT) await queue.send(looks.splice(0))
  }
  await queue.send(looks)
  return { tables }
}
