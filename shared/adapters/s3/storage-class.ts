// What S3's replies say about a file's storage class.
import type { HeadObjectOutput, InvalidObjectState } from '@aws-sdk/client-s3'
import type { Cold } from '../../base/cold-storage.ts'
import { errorName } from '../aws/failures.ts'

const ARCHIVES = ['GLACIER', 'DEEP_ARCHIVE']
/** These charge for each read, and for a least time in storage. Intelligent-Tiering does neither, and hides its tier. */
const COLD = ['STANDARD_IA', 'ONEZONE_IA', 'GLACIER_IR', ...ARCHIVES]

/** Judges a file that a GET has read, which may be the restored copy of an archived one. */
export function coldOfRead(storageClass = ''): Cold | undefined {
  return COLD.includes(storageClass) ? { storageClass, isArchived: false } : undefined
}

export function coldOfHead({ StorageClass, ArchiveStatus, Restore }: HeadObjectOutput): Cold | undefined {
  if (ArchiveStatus) return { storageClass: ArchiveStatus, isArchived: true }
  const cold = coldOfRead(StorageClass)
  const isRestored = Restore?.includes('ongoing-request="false"') === true
  return cold && { ...cold, isArchived: ARCHIVES.includes(cold.storageClass) && !isRestored }
}

/** S3 refuses to read an archived file with 403, though no permission is lacking. */
export function coldOfFailure(error: unknown): Cold | undefined {
  if (errorName(error) !== 'InvalidObjectState') return undefined
  const { AccessTier, StorageClass } = error as InvalidObjectState
  return { storageClass: AccessTier ?? StorageClass ?? 'cold storage', isArchived: true }
}
