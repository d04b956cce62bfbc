import { referencedFile } from '../../iceberg/deletes/delete-index.ts'
import { Content, isDeletionVector, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { type RecordedFile, recordFormat } from '../recorded-file.ts'

/** What a plan records of a delete file or a deletion vector. */
export interface DeleteFile extends RecordedFile {
  kind: 'equality' | 'position' | 'vector'
  /** The data sequence number. */
  sequenceNumber: number
  equalityIds?: number[]
  /** The referenced data file, where the manifest entry gives one. */
  dataFile?: string
  contentOffset?: number
  contentSize?: number
}

export function describeDelete({ file, dataSequenceNumber }: ManifestEntry): DeleteFile {
  const { path, size, recordCount: rows, equalityIds, contentOffset, contentSize } = file
  const described = { path, size, rows, sequenceNumber: dataSequenceNumber, ...recordFormat(file) }
  if (file.content === Content.equalityDeletes) return { ...described, kind: 'equality', equalityIds }
  const dataFile = referencedFile(file)
  if (!isDeletionVector(file)) return { ...described, kind: 'position', dataFile }
  return { ...described, kind: 'vector', dataFile, contentOffset, contentSize }
}
