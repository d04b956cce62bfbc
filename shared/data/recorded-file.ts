import type { ContentFile } from '../iceberg/manifest/types.ts'
import type { WideZeros } from '../iceberg/wide-zeros.ts'

/** A file's format, as plans and markers record it. Both keys are absent for Parquet and for deletion vectors. */
export interface RecordedFormat {
  format?: string
  /** Repeats `format` for earlier releases, which store and read only this. */
  isAvro?: boolean
}

/** A data or delete file, as plans and markers record it. */
export interface RecordedFile extends RecordedFormat {
  path: string
  size: number
  rows: number
  /** Of a data file that has no deletes. With deletes, no reader takes a minimum or maximum from its bounds. */
  wideZeros?: WideZeros
}

export function recordFormat(file: Pick<ContentFile, 'format'>): RecordedFormat {
  const format = file.format.toLowerCase()
  return format === 'parquet' || format === 'puffin' ? {} : { format, isAvro: format === 'avro' }
}

export function formatOf({ format, isAvro }: RecordedFormat): string {
  return format ?? (isAvro ? 'avro' : 'parquet')
}
