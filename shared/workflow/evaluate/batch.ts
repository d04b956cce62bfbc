import pMap from 'p-map'
import { messageOf } from '../../base/errors.ts'
import { memoryLimits } from '../../policy/memory.ts'
import { type EvaluationRequest, type Message, mergeRequests } from '../messages.ts'
import type { EvaluationPorts } from '../ports.ts'
import { type Evaluation, evaluateTable } from './evaluate-table.ts'
import { writeRouter } from './route-writes.ts'

export interface Batch {
  messages: { id: string; message: Message }[]
  /** No evaluation begins after this time, so that the finished ones are not lost with the whole batch. */
  deadlineMs: number
}

export interface BatchResult {
  evaluations: ({ table: string } & Evaluation)[]
  /** The messages to deliver again. */
  failures: { ids: string[]; subject: string; reason: string }[]
}

const AT_ONCE = 4

/** Evaluates each table that the batch names once, however often it is named. One table's failure spares the rest. */
export async function evaluate(ports: EvaluationPorts, { messages, deadlineMs }: Batch): Promise<BatchResult> {
  const result: BatchResult = { evaluations: [], failures: [] }
  const attempt = (subject: string, ids: string[], work: () => Promise<void>) =>
    work().catch((error: unknown) => {
      result.failures.push({ ids, subject, reason: messageOf(error) })
    })

  const wanted = new Map<string, { request: EvaluationRequest; ids: string[] }>()
  const want = (request: EvaluationRequest, id: string) => {
    const earlier = wanted.get(request.table)
    wanted.set(request.table, { request: mergeRequests(request, earlier?.request), ids: [...(earlier?.ids ?? []), id] })
  }

  const route = writeRouter(ports)
  await pMap(
    messages,
    async ({ id, message }) => {
      if (message.kind === 'look') return want(message, id)
      await attempt(message.location, [id], async () => {
        const { manifestBytes } = message
        for (const table of await route(message)) want({ table, trigger: 'write', manifestBytes }, id)
      })
    },
    { concurrency: AT_ONCE },
  )

  await pMap(
    wanted,
    ([table, { request, ids }]) =>
      attempt(table, ids, async () => {
        if (ports.clock.now() > deadlineMs) throw new Error('the batch ran out of time before this evaluation')
        result.evaluations.push({ table, ...(await evaluateTable(ports, request)) })
      }),
    { concurrency: memoryLimits(ports.deployment.memoryMb).tablesAtOnce },
  )
  return result
}
