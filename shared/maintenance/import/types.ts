import type { LeftAlone } from '../../base/left-alone.ts'
import type { CsvOptions, SourceFormat } from '../../data/import/source-reader.ts'
import type { Layers } from '../../policy/option.ts'
import type { Outcome } from '../outcome.ts'

export interface ImportProgress {
  step: 'listing' | 'inferring' | 'importing'
  /** The files listed so far, or those to import. */
  files: number
  bytes: number
  bytesDone: number
}

export interface ImportRequest extends Layers {
  /** An absolute location. */
  source: string
  table: string
  format?: SourceFormat
  /** Columns in Hive's and Spark's spelling. */
  schema?: string
  inPlace?: boolean
  /** The folder of a table that has to be created. */
  location?: string
  /** Where the ledger is kept from now on. */
  ledgerFolder?: string
  csv?: CsvOptions
  timeZone?: string
  dryRun?: boolean
  onProgress?(progress: ImportProgress): void
}

/** What `firn import --json` prints. In a dry run the figures of the source are the plan's. */
export interface ImportReport extends Outcome {
  table: string
  source: string
  /** Absent where there was nothing to read. */
  format?: SourceFormat
  inPlace: boolean
  createsTable: boolean
  /** The columns that were filled, as `--schema` takes them. */
  schema?: string
  /** The schema was worked out from the values of text files. */
  isSchemaInferred: boolean
  /** The columns that the folders give. */
  folderColumns: string[]
  filesImported: number
  bytesImported: number
  /** Source files that earlier runs imported. */
  filesImportedBefore: number
  /** Hidden, temporary and empty files. */
  filesPassedOver: number
  rowsAdded: number
  filesAdded: number
  bytesAdded: number
  snapshotIds: string[]
  leftAlone: LeftAlone[]
  warnings: string[]
}
