// A table reader that shares no code with firn: avsc, hyparquet and CRoaring, and the scan rules of the spec.
import { gunzipSync, inflateRawSync } from 'node:zlib'
import avro from 'avsc'
import { parquetMetadata, parquetReadObjects, parquetSchema } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { RoaringBitmap32 } from 'roaring-wasm'

const long = avro.types.LongType.__with({
  fromBuffer: (buffer) => buffer.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint',
  compare: (a, b) => Number(a - b),
})
const typeHook = (schema) => (schema === 'long' || schema?.type === 'long' ? long : undefined)
const fixed = (name, size) => ({ type: 'fixed', name, size })
const record = (fields) =>
  avro.Type.forSchema({ type: 'record', fields: Object.entries(fields).map(([name, type]) => ({ name, type })) })
const headerType = record({
  magic: fixed('magic', 4),
  meta: { type: 'map', values: 'string' },
  sync: fixed('sync', 16),
})
const blockType = record({ count: 'long', data: 'bytes', sync: fixed('sync', 16) })
const types = new Map()

export function avroType(schema) {
  // avsc takes only ASCII names.
  const text = JSON.stringify(schema).replace(/[^ -~]/g, '_')
  if (!types.has(text)) types.set(text, avro.Type.forSchema(JSON.parse(text), { typeHook }))
  return types.get(text)
}

export function readAvro(bytes) {
  const file = Buffer.from(bytes)
  let { value: header, offset } = headerType.decode(file)
  const type = avroType(JSON.parse(header.meta['avro.schema']))
  const records = []
  while (offset < file.length) {
    const block = blockType.decode(file, offset)
    if (block.offset < 0) throw new Error('the Avro file is cut short')
    offset = block.offset
    const data = header.meta['avro.codec'] === 'deflate' ? inflateRawSync(block.value.data) : block.value.data
    for (let i = 0, at = 0; i < block.value.count; i++) {
      const decoded = type.decode(data, at)
      records.push(decoded.value)
      at = decoded.offset
    }
  }
  return { header: header.meta, records }
}

/** Reads a metadata file, with snapshot ids as text. */
export async function readMetadataFile(store, location) {
  const bytes = await store.read(location)
  const text = Buffer.from(bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString()
  return JSON.parse(text.replace(/(snapshot-id"\s*:\s*)(-?\d+)/g, '$1"$2"'))
}

/** Finds a snapshot. `at` is a ref or a snapshot id. */
export function snapshotAt(metadata, at = 'main') {
  const id = metadata.refs?.[at]?.['snapshot-id'] ?? (at === 'main' ? metadata['current-snapshot-id'] : String(at))
  const snapshot = metadata.snapshots?.find((each) => each['snapshot-id'] === id)
  if (!snapshot && at !== 'main') throw new Error(`there is no ref or snapshot ${at}`)
  return snapshot
}

function once(decoded, path, decode) {
  return decoded.get(path) ?? decoded.set(path, decode()).get(path)
}

/**
 * Reads all entries of a snapshot, deleted ones too, each with its manifest list entry and inherited fields.
 * Calls that share `decoded` read each file once.
 */
export async function readEntries(store, snapshot, decoded = new Map()) {
  const recordsOf = (path) => once(decoded, path, async () => readAvro(await store.read(path)).records)
  const entries = []
  for (const manifest of snapshot ? await recordsOf(snapshot['manifest-list']) : []) {
    let nextRowId = manifest.first_row_id
    for (const entry of await recordsOf(manifest.manifest_path)) {
      const file = entry.data_file
      const inherits = nextRowId != null && file.first_row_id == null && entry.status !== 2
      const firstRowId = inherits ? nextRowId : file.first_row_id
      if (inherits) nextRowId += file.record_count
      const sequence = entry.sequence_number ?? manifest.sequence_number ?? 0n
      entries.push({ ...entry, manifest, file, path: file.file_path, content: file.content ?? 0, sequence, firstRowId })
    }
  }
  return entries
}

const raw = (value) => value
const parsers = { timestampFromMicroseconds: raw, timestampFromNanoseconds: raw, dateFromDays: raw }

/** Reads rows as maps from the field ids of top-level columns to values. */
async function readRows(store, path) {
  const file = new Uint8Array(await store.read(path)).buffer
  const columns = parquetSchema(parquetMetadata(file)).children.map(({ element }) => element)
  const rows = await parquetReadObjects({ file, compressors, parsers, utf8: false })
  return rows.map((row) => new Map(columns.map(({ name, field_id }) => [field_id, row[name]])))
}

async function vectorPositions(store, { file }) {
  const blob = Buffer.from(
    await store.readRange(file.file_path, Number(file.content_offset), Number(file.content_size_in_bytes)),
  )
  if (blob.readBigUInt64LE(8) === 0n) return []
  return RoaringBitmap32.deserialize(blob.subarray(20, -4), true).toArray()
}

/** Converts an int to a bigint, because the column may have been promoted to long. */
const widened = (value) => (Number.isInteger(value) ? BigInt(value) : value)
const text = (value) => JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? `${each}` : each))

/** An engine's quirks: which entries it finds, which deletes it skips, and whether position deletes cross partitions. */
const BY_THE_SPEC = { finds: () => true, skips: () => false, ignoresPartitions: false }

async function liveRowsOf(store, metadata, data, deletes, rowsOf, { ignoresPartitions }) {
  const samePartition = (other) =>
    other.manifest.partition_spec_id === data.manifest.partition_spec_id &&
    text(other.file.partition) === text(data.file.partition)
  const isGlobal = ({ manifest }) =>
    metadata['partition-specs'].find((spec) => spec['spec-id'] === manifest.partition_spec_id).fields.length === 0
  const positional = deletes.filter(
    (each) => each.content === 1 && each.sequence >= data.sequence && (ignoresPartitions || samePartition(each)),
  )
  const isVector = (each) => each.file.file_format.toLowerCase() === 'puffin'
  const vectors = positional.filter((each) => isVector(each) && each.file.referenced_data_file === data.path)
  if (vectors.length > 1) throw new Error(`${data.path} has ${vectors.length} deletion vectors`)

  const deleted = new Set(vectors.length > 0 ? await vectorPositions(store, vectors[0]) : [])
  for (const each of vectors.length > 0 ? [] : positional.filter((other) => !isVector(other))) {
    for (const row of await rowsOf(each.path))
      if (row.get(2147483546) === data.path) deleted.add(Number(row.get(2147483545)))
  }
  const rows = await rowsOf(data.path)
  if (rows.length !== Number(data.file.record_count)) throw new Error(`${data.path} has ${rows.length} rows`)
  for (const each of deletes) {
    if (each.content !== 2 || each.sequence <= data.sequence || !(samePartition(each) || isGlobal(each))) continue
    const keyOf = (row) => text(each.file.equality_ids.map((id) => widened(row.get(id) ?? null)))
    const keys = new Set((await rowsOf(each.path)).map(keyOf))
    for (const [position, row] of rows.entries()) if (keys.has(keyOf(row))) deleted.add(position)
  }
  return rows.flatMap((row, position) => (deleted.has(position) ? [] : [{ row, position }]))
}

/** Returns a snapshot's entries, its delete files, and each data file with its live rows. */
export async function scanSnapshot(store, metadata, snapshot, decoded = new Map(), ways = {}) {
  const engine = { ...BY_THE_SPEC, ...ways }
  const { fields } = metadata.schemas.find((schema) => schema['schema-id'] === metadata['current-schema-id'])
  const entries = await readEntries(store, snapshot, decoded)
  const live = entries.filter((entry) => entry.status !== 2 && engine.finds(entry))
  const deletes = live.filter(({ content }) => content !== 0)
  const rowsOf = (path) => once(decoded, path, () => readRows(store, path))
  const files = []
  for (const data of live.filter(({ content }) => content === 0)) {
    const used = deletes.filter((each) => !engine.skips(each, data))
    const rows = (await liveRowsOf(store, metadata, data, used, rowsOf, engine)).map(({ row, position }) => ({
      position,
      values: Object.fromEntries(fields.map(({ id, name }) => [name, row.get(id) ?? null])),
      lineage: {
        _row_id: row.get(2147483540) ?? (data.firstRowId == null ? null : data.firstRowId + BigInt(position)),
        _last_updated_sequence_number: row.get(2147483539) ?? (data.firstRowId == null ? null : data.sequence),
      },
    }))
    files.push({ ...data, rows })
  }
  return { entries, deletes, files }
}

/** Returns the rows that a reader sees, in a fixed order. */
export async function readTable(store, metadataLocation, { at = 'main', lineage = false } = {}) {
  const metadata = await readMetadataFile(store, metadataLocation)
  const { files } = await scanSnapshot(store, metadata, snapshotAt(metadata, at))
  return files
    .flatMap(({ rows }) => rows.map((row) => ({ ...row.values, ...(lineage && row.lineage) })))
    .map((values) => [text(values), values])
    .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
    .map(([, values]) => values)
}
