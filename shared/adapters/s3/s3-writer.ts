import { setImmediate } from 'node:timers/promises'
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  HeadObjectCommand,
  PutObjectCommand,
  type S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3'
import { bufferSize } from '../../base/buffers.ts'
import type { ObjectWriter } from '../../base/object-store.ts'
import { errorName, wasRetried } from '../aws/failures.ts'
import { addressOf, type S3Address, s3Error } from './client.ts'
import type { WireRequest } from './get-route.ts'
import { PART_BYTES, partsInFlight, releasePart, takePart } from './parts.ts'
import { LARGE_BODY_BYTES, transferThread } from './transfer-thread.ts'

/** Has the transfer thread send each attempt of a command whose body is large. */
function viaThread<Args extends { request: unknown }, Reply>(next: (args: Args) => Promise<Reply>) {
  return (args: Args) => {
    const request = args.request as WireRequest
    if ((request.body?.length ?? 0) < LARGE_BODY_BYTES) return next(args)
    return transferThread.send(request, () => next(args)) as Promise<Reply>
  }
}
const LAST = { step: 'deserialize', priority: 'low' } as const

/** Uploads a file with one PUT if it fits in a part, and otherwise in equal parts. */
export class S3Writer implements ObjectWriter {
  readonly #client: S3Client
  readonly #location: string
  readonly #address: S3Address
  readonly #partBytes = bufferSize(PART_BYTES)
  readonly #parts: CompletedPart[] = []
  readonly #inFlight = new Set<Promise<void>>()
  /** The part that is being filled. */
  #memory: Uint8Array | undefined
  #filled = 0
  #totalBytes = 0
  #uploadId: string | undefined
  #failure: Error | undefined
  #lastStep: Promise<void> = Promise.resolve()

  constructor(client: S3Client, location: string) {
    this.#client = client
    this.#location = location
    this.#address = addressOf(location)
  }

  write(chunks: readonly Uint8Array[]): Promise<void> {
    return this.#step(async () => {
      for (let rest of chunks) {
        this.#totalBytes += rest.length
        while (rest.length > 0) {
          if (this.#filled === this.#partBytes) await this.#sendPart()
          const head = rest.subarray(0, this.#partBytes - this.#filled)
          this.#memory ??= takePart()
          this.#memory.set(head, this.#filled)
          this.#filled += head.length
          rest = rest.subarray(head.length)
        }
      }
    })
  }

  close(): Promise<void> {
    return this.#step(async () => {
      if (this.#uploadId === undefined) {
        const { Body, release } = this.#takeFilled()
        const command = new PutObjectCommand({ ...this.#address, Body })
        command.middlewareStack.add(viaThread, LAST)
        await this.#client.send(command).finally(release)
      } else {
        await this.#sendPart()
        await this.#waitForParts(0)
        await this.#complete()
        this.#uploadId = undefined
      }
      this.#failure = new Error('the file is already closed')
    })
  }

  async abort(): Promise<void> {
    this.#failure ??= new Error('the upload was given up')
    await this.#lastStep.catch(() => {})
    await this.#discard()
  }

  /** Runs steps one after another. The first failure ends the upload. */
  #step(work: () => Promise<void>): Promise<void> {
    this.#lastStep = this.#lastStep.then(async () => {
      try {
        if (this.#failure) throw this.#failure
        await work()
      } catch (error) {
        await this.#discard()
        throw s3Error('write', this.#location, error)
      }
    })
    return this.#lastStep
  }

  #takeFilled(): { Body: Uint8Array; release(): void } {
    const memory = this.#memory
    const Body = memory?.subarray(0, this.#filled) ?? new Uint8Array()
    this.#memory = undefined
    this.#filled = 0
    return { Body, release: () => memory && releasePart(memory) }
  }

  async #sendPart(): Promise<void> {
    this.#uploadId ??= (await this.#client.send(new CreateMultipartUploadCommand(this.#address))).UploadId
    await this.#waitForParts(partsInFlight() - 1)
    const part: CompletedPart = { PartNumber: this.#parts.length + 1 }
    this.#parts.push(part)
    const { Body, release } = this.#takeFilled()
    const command = new UploadPartCommand({
      ...this.#address,
      UploadId: this.#uploadId,
      PartNumber: part.PartNumber,
      Body,
    })
    command.middlewareStack.add(viaThread, LAST)
    const upload = this.#client
      .send(command)
      .finally(release)
      .then(({ ETag }) => {
        part.ETag = ETag
      })
      .catch((error: Error) => {
        this.#failure ??= error
      })
      .finally(() => this.#inFlight.delete(upload))
    this.#inFlight.add(upload)
    // Lets the request leave before the caller takes the thread again.
    await setImmediate()
  }

  async #waitForParts(allowed: number): Promise<void> {
    while (this.#inFlight.size > allowed) await Promise.race(this.#inFlight)
    if (this.#failure) throw this.#failure
  }

  async #complete(): Promise<void> {
    const input = { ...this.#address, UploadId: this.#uploadId, MultipartUpload: { Parts: this.#parts } }
    try {
      await this.#client.send(new CompleteMultipartUploadCommand(input))
    } catch (error) {
      // The attempt whose reply was lost may have completed the upload.
      if (errorName(error) !== 'NoSuchUpload' || !wasRetried(error)) throw error
      const { ContentLength } = await this.#client.send(new HeadObjectCommand(this.#address))
      if (ContentLength !== this.#totalBytes) throw error
    }
  }

  async #discard(): Promise<void> {
    this.#takeFilled().release()
    // A part that arrived after the abort would be stored, and billed, unseen.
    await Promise.all(this.#inFlight)
    const UploadId = this.#uploadId
    this.#uploadId = undefined
    if (UploadId === undefined) return
    await this.#client.send(new AbortMultipartUploadCommand({ ...this.#address, UploadId })).catch(() => {})
  }
}
