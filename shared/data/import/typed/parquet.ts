import { FileBytes, heldParquetBytes, openParquet } from '../../../parquet/read/input-file.ts'
import { standardLayout } from '../../../parquet/standard-layout.ts'
import type { TypedFormat } from './format.ts'

export const parquetFormat: TypedFormat = {
  async outline(store, { location, size }) {
    const { footer, rows } = await openParquet(await FileBytes.openTail(store, location, size))
    return { fields: standardLayout(footer.schema.fields), rows }
  },
  open: (store, { location, size }, allocate) => FileBytes.open(store, location, size, allocate),
  heldBytes: heldParquetBytes,
}
