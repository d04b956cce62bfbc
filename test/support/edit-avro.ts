// Writes a table's manifests and manifest lists again with avsc, as a careless or unusual writer would have.
import { avroType, readAvro } from './peer-reader.ts'

const SYNC = Buffer.alloc(16, 7)

/**
 * Changes an Avro file. `schema` is a reviver for its schema's JSON, and `record` changes each record in place.
 * `endsBlock` sees the records and bytes of the open block. Returns the offsets at which the header and each block end.
 */
export async function editAvro(store, path, options = {}) {
  const { header: changed, schema, record, records: all, endsBlock = () => false } = options
  const { header, records } = readAvro(await store.read(path))
  const written = JSON.parse(header['avro.schema'], schema)
  const meta = { ...header, ...changed, 'avro.schema': JSON.stringify(written), 'avro.codec': 'null' }
  const encodedMeta = avroType({ type: 'map', values: 'string' }).toBuffer(meta)
  const parts = [Buffer.concat([Buffer.from('Obj\x01'), encodedMeta, SYNC])]
  let open = []
  const endBlock = () => {
    const bytes = avroType('bytes').toBuffer(Buffer.concat(open))
    parts.push(Buffer.concat([avroType('int').toBuffer(open.length), bytes, SYNC]))
    open = []
  }
  for (const each of all?.(records) ?? records) {
    await record?.(each)
    open.push(avroType(written).toBuffer(each))
    if (endsBlock(open.length, Buffer.concat(open).length)) endBlock()
  }
  if (open.length > 0) endBlock()
  await store.write(path, Buffer.concat(parts))
  return parts.map((_, at) => Buffer.concat(parts.slice(0, at + 1)).length)
}

/** Changes every manifest list of a test table, after bringing its manifests' lengths up to date. */
export async function editLists(table, { record, ...options } = {}) {
  const { store } = table.ports
  const measured = async (row) => {
    row.manifest_length = BigInt((await store.read(row.manifest_path)).length)
    record?.(row)
  }
  for (const snapshot of (await table.json()).snapshots)
    await editAvro(store, snapshot['manifest-list'], { ...options, record: measured })
}

/** Changes every manifest of a test table's current snapshot. */
export async function editManifests(table, options) {
  const paths = new Set((await table.entries()).map(({ manifest }) => manifest.manifest_path))
  for (const path of paths) await editAvro(table.ports.store, path, options)
  await editLists(table)
}

export async function cutAt(store, path, length) {
  await store.write(path, (await store.read(path)).subarray(0, length))
}
