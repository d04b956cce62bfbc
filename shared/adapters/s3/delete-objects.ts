import { setTimeout } from 'node:timers/promises'
import { type _Error, DeleteObjectCommand, DeleteObjectsCommand, type S3Client } from '@aws-sdk/client-s3'
import pMap from 'p-map'
import { messageOf } from '../../base/errors.ts'
import type { DeleteFailure } from '../../base/object-store.ts'
import { errorName } from '../aws/failures.ts'
import { addressOf, s3Problem } from './client.ts'
import { isRefusedBySigner } from './remote-signing.ts'

const KEYS_PER_REQUEST = 1000
const REQUESTS_AT_ONCE = 3
const SINGLES_AT_ONCE = 8
const RETRY_WAITS_MS = [100, 400, 1600]
const PASSING_CODES = ['InternalError', 'SlowDown', 'ServiceUnavailable']

interface Batch {
  bucket: string
  targets: { location: string; key: string }[]
}

export async function deleteObjects(client: S3Client, locations: readonly string[]): Promise<DeleteFailure[]> {
  const unaddressable: DeleteFailure[] = []
  const batches: Batch[] = []
  for (const location of locations) {
    try {
      const { Bucket: bucket, Key: key } = addressOf(location)
      const batch = batches.findLast((candidate) => candidate.bucket === bucket)
      if (batch && batch.targets.length < KEYS_PER_REQUEST) batch.targets.push({ location, key })
      else batches.push({ bucket, targets: [{ location, key }] })
    } catch (error) {
      unaddressable.push({ location, reason: messageOf(error) })
    }
  }
  const failures = await pMap(batches, (batch) => deleteBatch(client, batch), { concurrency: REQUESTS_AT_ONCE })
  return [unaddressable, ...failures].flat()
}

/** Deletes with one request for each file. */
export function deleteEach(client: S3Client, locations: readonly string[]): Promise<DeleteFailure[]> {
  async function deleteOne(location: string): Promise<DeleteFailure[]> {
    try {
      await client.send(new DeleteObjectCommand(addressOf(location)))
      return []
    } catch (error) {
      return errorName(error) === 'NoSuchKey' ? [] : [{ location, reason: s3Problem('delete', error) }]
    }
  }
  return pMap(locations, deleteOne, { concurrency: SINGLES_AT_ONCE }).then((failures) => failures.flat())
}

async function deleteBatch(client: S3Client, batch: Batch, retry = 0): Promise<DeleteFailure[]> {
  let errors: Map<string | undefined, _Error>
  try {
    const Delete = { Objects: batch.targets.map(({ key }) => ({ Key: key })), Quiet: true }
    const { Errors = [] } = await client.send(new DeleteObjectsCommand({ Bucket: batch.bucket, Delete }))
    errors = new Map(Errors.map((error) => [error.Key, error]))
  } catch (error) {
    const locations = batch.targets.map(({ location }) => location)
    // Nessie's signer goes by a request's path, which in a batch is only the bucket.
    if (isRefusedBySigner(error)) return deleteEach(client, locations)
    return locations.map((location) => ({ location, reason: s3Problem('delete', error) }))
  }
  const failures: DeleteFailure[] = []
  const again: Batch['targets'] = []
  for (const target of batch.targets) {
    const error = errors.get(target.key)
    if (error === undefined || error.Code === 'NoSuchKey') continue
    const { Code: name = 'Error', Message = name } = error
    if (PASSING_CODES.includes(name) && retry < RETRY_WAITS_MS.length) again.push(target)
    else
      failures.push({
        location: target.location,
        reason: s3Problem('delete', Object.assign(new Error(Message), { name })),
      })
  }
  if (again.length === 0) return failures
  await setTimeout(RETRY_WAITS_MS[retry])
  return failures.concat(await deleteBatch(client, { ...batch, targets: again }, retry + 1))
}
