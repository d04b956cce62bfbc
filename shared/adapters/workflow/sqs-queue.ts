import { SendMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs'
import pMap from 'p-map'
import { FirnError } from '../../base/errors.ts'
import type { Queue } from '../../base/queue.ts'

const MAX_BATCH = 10
const BATCHES_AT_ONCE = 8

export class SqsQueue implements Queue {
  readonly #client: SQSClient
  readonly #url: string

  constructor(client: SQSClient, url: string) {
    this.#client = client
    this.#url = url
  }

  async send(messages: readonly unknown[], { delaySeconds }: { delaySeconds?: number } = {}): Promise<void> {
    const batches = Array.from({ length: Math.ceil(messages.length / MAX_BATCH) }, (_, i) =>
      messages.slice(i * MAX_BATCH, (i + 1) * MAX_BATCH),
    )
    await pMap(batches, (batch) => this.#sendBatch(batch, delaySeconds), { concurrency: BATCHES_AT_ONCE })
  }

  async #sendBatch(batch: readonly unknown[], DelaySeconds: number | undefined): Promise<void> {
    const Entries = batch.map((message, i) => ({ Id: String(i), MessageBody: JSON.stringify(message), DelaySeconds }))
    const { Failed = [] } = await this.#client.send(new SendMessageBatchCommand({ QueueUrl: this.#url, Entries }))
    // A refused entry comes back in a successful reply.
    if (Failed.length > 0) {
      const [{ Code, Message }] = Failed
      throw new FirnError(`${this.#url} refused ${Failed.length} of ${batch.length} messages: ${Message ?? Code}`)
    }
  }
}
