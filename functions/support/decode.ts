import type { S3ObjectCreatedNotificationEvent } from 'aws-lambda'
import { FirnError } from '../../shared/base/errors.ts'
import { joinLocation } from '../../shared/base/location.ts'
import { expectVersion1 } from '../../shared/base/versioned.ts'
import { LARGE_MANIFEST, type Message } from '../../shared/workflow/messages.ts'
import { isExhaustion, RAISE_MEMORY } from '../../shared/workflow/state/mitigations.ts'
import type { FunctionConfig } from './config.ts'

/** Decodes a queue message: an S3 event as EventBridge sends it, or one of firn's own. */
export function decodeMessage(body: string, buckets: FunctionConfig['buckets']): Message {
  const parsed = JSON.parse(body)
  if (parsed?.source === 'aws.s3') {
    const { bucket, object } = (parsed as S3ObjectCreatedNotificationEvent).detail
    const root = buckets.find(({ name }) => name === bucket.name)?.location ?? `s3://${bucket.name}`
    const manifestBytes = object.key.endsWith(LARGE_MANIFEST.suffix) ? object.size : undefined
    return { version: 1, kind: 'write', location: joinLocation(root, object.key), manifestBytes }
  }
  const message = expectVersion1<Message>(parsed, 'The message')
  if (message.kind === 'look' && typeof message.table === 'string') return message
  if (message.kind === 'write' && typeof message.location === 'string') return message
  throw new FirnError('The message is neither a request to evaluate a table nor a written file.')
}

/** The error that a Step Functions `Catch` passes on. */
export interface CaughtError {
  Error: string
  Cause?: string
}

/** Returns the error as one line. Lambda's cause is JSON with a stack trace, and Step Functions' own is plain text. */
export function describeCaught({ Error: name, Cause = '' }: CaughtError): string {
  const advice = isExhaustion(name, Cause) ? `. ${RAISE_MEMORY}` : ''
  try {
    return `${name}: ${JSON.parse(Cause).errorMessage ?? Cause}${advice}`
  } catch {
    return `${name}: ${Cause}${advice}`
  }
}
