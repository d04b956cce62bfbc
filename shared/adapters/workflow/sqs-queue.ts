import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs'
import pMap from 'p-map'
import { FirnError } from '../../base/errors.ts'
import type { Queue } from '../../base/queue.ts'
import { type Connection, clientConfig } from '../aws/client-config.ts'
import { explainFailure } from '../aws/failures.ts'

const MAX_BATCH = 10
const BATCHES_AT_ONCE = 8

export class SqsQueue implements Queue {
  readonly #client: SQSClient
  readonly address: string

  constructor(client: SQSClient, url: string) {
    this.#client = client
    this.address = url
  }

  async send(messages: readonly unknown[], { delaySeconds }: { delaySeconds?: number } = {}): Promise<void> {
    const batches = Array.from({ length: Math.ceil(messages.length / MAX_BATCH) }, (_, i) =>
      messages.slice(i * MAX_BATCH, (i + 1) * MAX_BATCH),
    )
    await pMap(batches, (batch) => this.#sendBatch(batch, delaySeconds), { concurrency: BATCHES_AT_ONCE })
  }

  async #sendBatch(batch: readonly unknown[], DelaySeconds: number | undefined): Promise<void> {
    const Entries = batch.map((message, i) => ({ Id: String(i), MessageBody: JSON.stringify(message), DelaySeconds }))
    const { Failed = [] } = await this.#client.send(new SendMessageBatchCommand({ QueueUrl: this.address, Entries }))
    // A refused entry comes back in a successful reply.
    if (Failed.length > 0) {
      const [{ Code, Message }] = Failed
      throw new FirnError(`${this.address} refused ${Failed.length} of ${batch.length} messages: ${Message ?? Code}`)
    }
  }
}

/** Opens a queue for the command, with its own client and with failures explained. */
export function connectQueue(url: string, connection: Connection): Queue {
  const queue = new SqsQueue(new SQSClient({ ...clientConfig(connection, 15_000), useQueueUrlAsEndpoint: false }), url)
  return {
    send: (messages, options) =>
      queue.send(messages, options).catch((cause) => {
        if (cause instanceof FirnError) throw cause
        throw new FirnError(`${url}: ${explainFailure(cause, 'SQS', 'sqs:SendMessage')}`, { cause })
      }),
  }
}
