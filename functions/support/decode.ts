import type { S3ObjectCreatedNotificationEvent } from 'aws-lambda'
import { FirnError } from '../../shared/base/errors.ts'
import { joinLocation } from '../../shared/base/location.ts'
import { expectVersion1 } from '../../shared/base/versioned.ts'
import type { Message } from '../../shared/workflow/messages.ts'
import type { FunctionConfig } from './config.ts'

/** The queue carries S3's events as EventBridge sends them, and firn's own messages. */
export function decodeMessage(body: string, buckets: FunctionConfig['buckets']): Message {
  const parsed = JSON.parse(body)
  if (parsed?.source === 'aws.s3') {
    const { bucket, object } = (parsed as S3ObjectCreatedNotificationEvent).detail
    const root = buckets.find(({ name }) => name === bucket.name)?.location ?? `s3://${bucket.name}`
    return { version: 1, kind: 'write', location: joinLocation(root, object.key) }
  }
  const message = expectVersion1<Message>(parsed, 'The message')
  if (message.kind === 'look' && typeof message.table === 'string') return message
  if (message.kind === 'write' && typeof message.location === 'string') return message
  throw new FirnError('The message is neither a look at a table nor a written file.')
}

/** What a Catch hands on. */
export interface CaughtError {
  Error: string
  Cause?: string
}

/** Lambda's cause is JSON with the message and a stack trace. Step Functions' own is plain text. */
export function describeCaught({ Error: name, Cause = '' }: CaughtError): string {
  try {
    return `${name}: ${JSON.parse(Cause).errorMessage ?? Cause}`
  } catch {
    return `${name}: ${Cause}`
  }
}
