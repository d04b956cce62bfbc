import { FileBytes, heldParquetBytes, openParquet, spanOf } from '../../../parquet/read/input-file.ts'
import type { TypedFormat } from './format.ts'

export const parquetFormat: TypedFormat = {
  name: 'parquet',
  async outline(store, { location, size }) {
    const { bytes, footer, rows } = await openParquet(await FileBytes.openTail(store, location, size))
    const splitOffsets = footer.rowGroups.map(({ chunks }) => spanOf(chunks).offset).sort((a, b) => a - b)
    return { fields: footer.schema.fields, rows, keyValues: footer.keyValues, splitOffsets, bytes }
  },
  open: (store, { location, size }, allocate) => FileBytes.open(store, location, size, allocate),
  heldBytes: heldParquetBytes,
}
