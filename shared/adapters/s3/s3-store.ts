import { finished } from 'node:stream/promises'
import { setTimeout } from 'node:timers/promises'
import {
  HeadObjectCommand,
  type ListObjectsV2CommandOutput,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from '@aws-sdk/client-s3'
import { type Cold, readFrom } from '../../base/cold-storage.ts'
import { FileError, MissingFileError, messageOf, UnsupportedError } from '../../base/errors.ts'
import { joinLocation } from '../../base/location.ts'
import {
  type Allocate,
  type DeleteFailure,
  freshBytes,
  type ObjectInfo,
  type ObjectStore,
  type ObjectWriter,
} from '../../base/object-store.ts'
import { errorName, statusOf, wasRetried } from '../aws/failures.ts'
import { addressOf, createS3Client, s3Error } from './client.ts'
import { deleteEach, deleteObjects } from './delete-objects.ts'
import type { S3Options } from './endpoint.ts'
import { type Download, ObjectGetter, type Wanted } from './get-object.ts'
import { S3Writer } from './s3-writer.ts'
import { coldOfHead, coldOfRead } from './storage-class.ts'

/** The waits for what the SDK does not retry: a body cut short, and a conditional put that met another. */
const RETRY_WAITS_MS = [50, 200, 800]

/** S3 and stores that speak its protocol. The scheme of a location is kept but not looked at. */
export class S3Store implements ObjectStore {
  readonly #client: S3Client
  readonly #getter: ObjectGetter
  readonly #isSignedRemotely: boolean

  constructor(options: S3Options = {}) {
    this.#client = createS3Client(options)
    this.#isSignedRemotely = options.signer !== undefined
    this.#getter = new ObjectGetter(this.#client, { isSignedRemotely: this.#isSignedRemotely })
  }

  async read(location: string, allocate?: Allocate, expectedBytes?: number): Promise<Uint8Array> {
    try {
      const { bytes, cold } = await this.#get(location, { expectedBytes }, allocate)
      return readFrom(cold, bytes)
    } catch (error) {
      throw s3Error('read', location, error)
    }
  }

  async readRange(location: string, offset: number, length: number): Promise<Uint8Array> {
    try {
      // HTTP cannot ask for no bytes, and an absent file must still be noticed.
      const range = `bytes=${offset}-${offset + Math.max(length, 1) - 1}`
      const { bytes, isPartial, cold } = await this.#get(location, { range, expectedBytes: length })
      return readFrom(cold, isPartial ? bytes.subarray(0, length) : bytes.slice(offset, offset + length))
    } catch (error) {
      if (statusOf(error) === 416) return new Uint8Array()
      throw s3Error('read', location, error)
    }
  }

  async stat(location: string): Promise<ObjectInfo | undefined> {
    try {
      const head = await this.#client.send(new HeadObjectCommand(addressOf(location)))
      const cold = coldOfHead(head)
      return {
        location,
        size: head.ContentLength ?? 0,
        modifiedMs: head.LastModified?.getTime(),
        ...(cold && { cold }),
      }
    } catch (cause) {
      const error = s3Error('read', location, cause)
      if (error instanceof MissingFileError) return undefined
      throw error
    }
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    try {
      await this.#client.send(new PutObjectCommand({ ...addressOf(location), Body: bytes }))
    } catch (error) {
      throw s3Error('write', location, error)
    }
  }

  async writeIfAbsent(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<'written' | 'exists'> {
    const input = { ...addressOf(location), Body: bytes, IfNoneMatch: '*' }
    let inDoubt = false
    for (let retry = 0; ; retry++) {
      try {
        await this.#client.send(new PutObjectCommand(input), { abortSignal: signal })
        return 'written'
      } catch (cause) {
        if (statusOf(cause) === 412) return 'exists'
        if (errorName(cause) === 'NotImplemented') {
          throw new UnsupportedError(`${location}: this store has no conditional writes (If-None-Match)`, { cause })
        }
        inDoubt ||= wasRetried(cause)
        if (statusOf(cause) !== 409 || retry === RETRY_WAITS_MS.length) {
          throw s3Error('write', location, cause, inDoubt)
        }
      }
      await setTimeout(RETRY_WAITS_MS[retry])
    }
  }

  openWriter(location: string): ObjectWriter {
    return new S3Writer(this.#client, location)
  }

  async *list(folder: string, options: { startAfter?: string } = {}): AsyncIterable<ObjectInfo> {
    const StartAfter = options.startAfter ? addressOf(options.startAfter).Key : undefined
    for await (const { page, locationOf } of this.#pages(folder, { StartAfter })) {
      for (const { Key = '', Size = 0, LastModified } of page.Contents ?? []) {
        // Hadoop and the S3 console mark folders with empty objects.
        if (!Key.endsWith('/')) yield { location: locationOf(Key), size: Size, modifiedMs: LastModified?.getTime() }
      }
    }
  }

  async *listFolders(folder: string): AsyncIterable<string> {
    for await (const { page, locationOf } of this.#pages(folder, { Delimiter: '/' })) {
      for (const { Prefix = '' } of page.CommonPrefixes ?? []) {
        // A doubled slash makes a folder with no name, which would read as its parent.
        if (!locationOf(Prefix).endsWith('//')) yield locationOf(Prefix).slice(0, -1)
      }
    }
  }

  delete(locations: readonly string[]): Promise<DeleteFailure[]> {
    // Every signer takes a single delete, and not every one a batch.
    const isSingle = this.#isSignedRemotely && locations.length === 1
    return isSingle ? deleteEach(this.#client, locations) : deleteObjects(this.#client, locations)
  }

  async #get(
    location: string,
    wanted: Wanted,
    allocate?: Allocate,
  ): Promise<{ bytes: Uint8Array; isPartial: boolean; cold: Cold | undefined }> {
    for (let retry = 0; ; retry++) {
      const download = await this.#getter.get(addressOf(location), wanted)
      try {
        const { isPartial, storageClass } = download
        return { bytes: await wholeBody(download, allocate), isPartial, cold: coldOfRead(storageClass) }
      } catch (cause) {
        if (retry === RETRY_WAITS_MS.length) {
          const problem = `cannot read: the download keeps breaking off (${messageOf(cause)}); check the network`
          throw new FileError(location, problem, { cause })
        }
      }
      await setTimeout(RETRY_WAITS_MS[retry])
    }
  }

  async *#pages(
    folder: string,
    options: { StartAfter?: string; Delimiter?: string },
  ): AsyncIterable<{ page: ListObjectsV2CommandOutput; locationOf(key: string): string }> {
    const prefix = joinLocation(folder, '')
    const { Bucket, Key: Prefix } = addressOf(prefix)
    const locationOf = (key: string) => prefix + key.slice(Prefix.length)
    try {
      for await (const page of paginateListObjectsV2({ client: this.#client }, { Bucket, Prefix, ...options })) {
        yield { page, locationOf }
      }
    } catch (error) {
      throw s3Error('list', folder, error)
    }
  }
}

async function wholeBody({ body, length }: Download, allocate = freshBytes): Promise<Uint8Array> {
  const chunks: Uint8Array[] = []
  let size = 0
  body.on('data', (chunk: Uint8Array) => {
    chunks.push(chunk)
    size += chunk.length
  })
  await finished(body)
  if (length !== undefined && size !== length) throw new Error(`${size} of ${length} bytes came`)
  // Node reads each chunk into memory of its own, so the only one needs no copy.
  if (chunks.length === 1 && chunks[0].buffer.byteLength === size) return new Uint8Array(chunks[0].buffer)
  const bytes = allocate(size)
  let filled = 0
  for (const chunk of chunks) {
    bytes.set(chunk, filled)
    filled += chunk.length
  }
  return bytes
}
