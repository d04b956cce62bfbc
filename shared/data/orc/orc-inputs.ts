import { UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { StripeTooLargeError } from '../../orc/limits.ts'
import { convertedFile } from '../../parquet/converted-file.ts'
import { PAGE_MEMORY_BYTES } from '../../parquet/limits.ts'
import type { FileInput, WriteSettings } from '../../parquet/merge-types.ts'
import { FileBytes } from '../../parquet/read/input-file.ts'
import type { RecordedFile } from '../recorded-file.ts'
import { TRANSIT_SETTINGS, transitBudget } from '../transit.ts'
import { orcRows } from './orc-rows.ts'
import { type TableColumns, tableShapes } from './table-shapes.ts'

export type TableReading = TableColumns & Pick<FileInput, 'pageMemoryBytes'>

/** Plain values seldom take more than this many times their size in ORC. */
const EXPANSION = 8

/** Compresses the Parquet form only where that may let it be kept, and so save a second pass. */
function settingsFor(size: number, keptBytes: number): WriteSettings {
  const isWorthIt = size * EXPANSION > keptBytes && size < keptBytes
  return isWorthIt ? TRANSIT_SETTINGS : { ...TRANSIT_SETTINGS, codec: 'UNCOMPRESSED' }
}

function namingTheSetting(cause: unknown): never {
  if (!(cause instanceof StripeTooLargeError)) throw cause
  throw new UnsupportedError(`${cause.message}, which is all that page-memory-bytes allows`, { cause })
}

/** Opens an ORC file as Parquet, under its own names and field ids. Nothing is decoded before the file's turn. */
export function orcOpener(store: ObjectStore, { path, size }: RecordedFile, table: TableReading): FileInput['open'] {
  return async (allocate, wanted) => {
    const { wholeBytes, keptBytes } = transitBudget(allocate)
    const whole = size > wholeBytes ? undefined : await store.read(path, allocate, size)
    return FileBytes.toConvert(whole, async () => {
      const { openOrc } = await import('../../orc/open.ts')
      const file = await openOrc(path, whole ? FileBytes.of(whole) : await FileBytes.openTail(store, path, size))
      const wantedIds = wanted?.flatMap(({ fieldId }) => fieldId ?? [])
      const reading = {
        readAs: 'iceberg',
        batchRows: TRANSIT_SETTINGS.pageRowLimit,
        memoryBytes: table.pageMemoryBytes ?? PAGE_MEMORY_BYTES,
      } as const
      const rows = orcRows(file, tableShapes(file.schema, table, wantedIds), reading)
      return convertedFile(rows, settingsFor(size, keptBytes), keptBytes).catch(namingTheSetting)
    })
  }
}
