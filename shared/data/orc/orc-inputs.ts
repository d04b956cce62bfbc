import type { ObjectStore } from '../../base/object-store.ts'
import { convertedFile } from '../../parquet/converted-file.ts'
import { PAGE_MEMORY_BYTES } from '../../parquet/limits.ts'
import type { FileInput } from '../../parquet/merge-types.ts'
import { FileBytes } from '../../parquet/read/input-file.ts'
import type { RecordedFile } from '../recorded-file.ts'
import { TRANSIT_SETTINGS, transitBudget } from '../transit.ts'
import { orcRows } from './orc-rows.ts'
import { type TableColumns, tableShapes } from './table-shapes.ts'

export type TableReading = TableColumns & Pick<FileInput, 'pageMemoryBytes'>

/** Opens an ORC file as Parquet, under its own names and field ids. Nothing is decoded before the file's turn. */
export function orcOpener(store: ObjectStore, { path, size }: RecordedFile, table: TableReading): FileInput['open'] {
  return async (allocate, wanted) => {
    const { wholeBytes, keptBytes } = transitBudget(allocate)
    const whole = size > wholeBytes ? undefined : await store.read(path, allocate, size)
    return FileBytes.toConvert(whole, async () => {
      const { openOrc } = await import('../../orc/open.ts')
      const file = await openOrc(path, whole ? FileBytes.of(whole) : await FileBytes.openTail(store, path, size))
      const wantedIds = wanted?.flatMap(({ fieldId }) => fieldId ?? [])
      const reading = { readAs: 'iceberg', memoryBytes: table.pageMemoryBytes ?? PAGE_MEMORY_BYTES } as const
      return convertedFile(
        orcRows(file, tableShapes(file.schema, table, wantedIds), reading),
        { ...TRANSIT_SETTINGS, codec: process.env.CODEC as 'SNAPPY' },
        keptBytes,
      )
    })
  }
}
