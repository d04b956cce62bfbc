import { parsing, streamAvroFile } from '../../../avro/block-stream.ts'
import { AvroReader } from '../../../avro/bytes.ts'
import { type Preamble, readPreamble } from '../../../avro/container.ts'
import { FileWindow } from '../../../avro/file-window.ts'
import { parseAvroSchema } from '../../../avro/schema.ts'
import type { ObjectStore } from '../../../base/object-store.ts'
import { openAvro } from '../../avro/avro-inputs.ts'
import { shapesOf } from '../../avro/shape.ts'
import { heldTransitBytes } from '../../transit.ts'
import type { TypedFormat } from './format.ts'

/** Holds nearly every header, so that many can be read at once. */
const HEAD_BYTES = 64 * 1024

async function headerOf(store: ObjectStore, file: FileWindow): Promise<Pick<Preamble, 'schemaJson' | 'header'>> {
  const head = await store.readRange(file.location, 0, HEAD_BYTES)
  try {
    return readPreamble(new AvroReader(head))
  } catch {
    // This reads on, or else says what is wrong.
    return streamAvroFile(file)
  }
}

export const avroFormat: TypedFormat = {
  name: 'avro',
  async outline(store, { location }, inPlace) {
    const file = new FileWindow(store, location)
    const { schemaJson, header } = await headerOf(store, file)
    const shapes = parsing(file, () => shapesOf(parseAvroSchema(schemaJson), inPlace ? 'table' : 'plain'))
    return { fields: shapes.map(({ node }) => node), keyValues: () => header }
  },
  async countRows(store, { location }) {
    let rows = 0
    for await (const { count } of (await streamAvroFile(new FileWindow(store, location))).blocks) rows += count
    return rows
  },
  open: (store, { location, size }, allocate) => openAvro(store, { path: location, size, rows: 0 }, allocate, 'plain'),
  heldBytes: heldTransitBytes,
}
