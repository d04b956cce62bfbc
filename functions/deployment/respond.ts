// Answers CloudFormation, which otherwise waits for a custom resource until its timeout.
import { setTimeout as sleep } from 'node:timers/promises'
import type { CloudFormationCustomResourceEvent as ResourceEvent } from 'aws-lambda'
import { FirnError } from '../../shared/base/errors.ts'

/** A whole answer may have 4,096 bytes, and JSON can double a character. */
const MAX_REASON_BYTES = 1500
const ATTEMPTS = 4
const ATTEMPT_MS = 5000

/** The longest that answering takes. */
export const ANSWER_MS = ATTEMPTS * (ATTEMPT_MS + 1000)

export async function respond(event: ResourceEvent, physicalId: string, failure?: string): Promise<void> {
  const body = JSON.stringify({
    Status: failure === undefined ? 'SUCCESS' : 'FAILED',
    Reason: failure && Buffer.from(failure).subarray(0, MAX_REASON_BYTES).toString(),
    PhysicalResourceId: physicalId,
    StackId: event.StackId,
    RequestId: event.RequestId,
    LogicalResourceId: event.LogicalResourceId,
  })
  for (let attempt = 1; ; attempt++) {
    // The URL is signed for no content type, and `fetch` would add one for a string.
    const request = { method: 'PUT', body: Buffer.from(body), signal: AbortSignal.timeout(ATTEMPT_MS) }
    const response = await fetch(event.ResponseURL, request).catch(() => undefined)
    if (response?.ok) return
    if (attempt === ATTEMPTS) throw new FirnError(`CloudFormation took no answer: ${response?.status ?? 'no reply'}.`)
    await sleep(250 * attempt)
  }
}
