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
import type { ObjectWriter } from '../../base/object-store.ts'
import { errorName, wasRetried } from '../aws/failures.ts'
import { addressOf, type S3Address, s3Error } from './client.ts'

const FIRST_PART_BYTES = 8 * 1024 * 1024
const PARTS_IN_FLIGHT = 4
/** Parts double in size after so many, which keeps any file within S3's 10,000. */
const PARTS_PER_SIZE = 2000

/** Uploads a file with one PUT if it fits in a part, and otherwise in parts. Holds five parts at most. */
export class S3Writer implements ObjectWriter {
  readonly #client: S3Client
  readonly #location: string
  readonly #address: S3Address
  readonly #parts: CompletedPart[] = []
  readonly #inFlight = new Set<Promise<void>>()
  #pending: Uint8Array[] = []
  /** How many of the pending chunks are our own copies. */
  #ownedChunks = 0
  #pendingBytes = 0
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
        while (rest.length > this.#room()) {
          const head = rest.subarray(0, this.#room())
          rest = rest.subarray(head.length)
          this.#pending.push(head)
          await this.#sendPart()
        }
        this.#pending.push(rest)
        this.#pendingBytes += rest.length
      }
      // The caller may reuse its chunks from here on.
      this.#pending.push(Buffer.concat(this.#pending.splice(this.#ownedChunks)))
      this.#ownedChunks = this.#pending.length
    })
  }

  close(): Promise<void> {
    return this.#step(async () => {
      if (this.#uploadId === undefined) {
        await this.#client.send(new PutObjectCommand({ ...this.#address, Body: this.#takePending() }))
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

  #room(): number {
    return FIRST_PART_BYTES * 2 ** Math.floor(this.#parts.length / PARTS_PER_SIZE) - this.#pendingBytes
  }

  #takePending(): Uint8Array {
    const isOwned = this.#pending.length === 1 && this.#ownedChunks === 1
    const bytes = isOwned ? this.#pending[0] : Buffer.concat(this.#pending)
    this.#pending = []
    this.#ownedChunks = 0
    this.#pendingBytes = 0
    return bytes
  }

  async #sendPart(): Promise<void> {
    this.#uploadId ??= (await this.#client.send(new CreateMultipartUploadCommand(this.#address))).UploadId
    await this.#waitForParts(PARTS_IN_FLIGHT - 1)
    const part: CompletedPart = { PartNumber: this.#parts.length + 1 }
    this.#parts.push(part)
    const input = { ...this.#address, UploadId: this.#uploadId, PartNumber: part.PartNumber, Body: this.#takePending() }
    const upload = this.#client
      .send(new UploadPartCommand(input))
      .then(({ ETag }) => {
        part.ETag = ETag
      })
      .catch((error: Error) => {
        this.#failure ??= error
      })
      .finally(() => this.#inFlight.delete(upload))
    this.#inFlight.add(upload)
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
    this.#pending = []
    // A part that arrived after the abort would be stored, and billed, unseen.
    await Promise.all(this.#inFlight)
    const UploadId = this.#uploadId
    this.#uploadId = undefined
    if (UploadId === undefined) return
    await this.#client.send(new AbortMultipartUploadCommand({ ...this.#address, UploadId })).catch(() => {})
  }
}
