// Stands in for a streaming job: each batch is one commit with a small file in every partition.
import { parquetWriteBuffer } from 'hyparquet-writer'
import { joinLocation } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import { appendFiles } from '../../iceberg/commit/append.ts'
import { contentLocation } from '../../iceberg/locations.ts'
import { Content, type ContentFile } from '../../iceberg/manifest/types.ts'
import { specOf } from '../../iceberg/metadata/table-metadata.ts'
import { loadTable } from '../../iceberg/table.ts'

const COUNTRIES = ['br', 'cn', 'de']
const COLUMNS = [
  { name: 'id', iceberg: 'long', type: 'INT64' },
  { name: 'country', iceberg: 'string', type: 'BYTE_ARRAY', converted_type: 'UTF8' },
  { name: 'page', iceberg: 'string', type: 'BYTE_ARRAY', converted_type: 'UTF8' },
  { name: 'seconds', iceberg: 'double', type: 'DOUBLE' },
] as const

export async function createSampleTable(
  ports: Ports,
  name: string,
  location: string,
  properties: Record<string, string> = {},
): Promise<void> {
  const fields = COLUMNS.map((column, i) => ({ id: i + 1, name: column.name, required: true, type: column.iceberg }))
  const byCountry = { 'source-id': 2, 'field-id': 1000, name: 'country', transform: 'identity' }
  const metadata = {
    'format-version': 2,
    'table-uuid': ports.random.uuid(),
    location,
    'last-sequence-number': 0,
    'last-updated-ms': ports.clock.now(),
    'last-column-id': fields.length,
    'current-schema-id': 0,
    schemas: [{ type: 'struct', 'schema-id': 0, fields }],
    'default-spec-id': 0,
    'partition-specs': [{ 'spec-id': 0, fields: [byCountry] }],
    'last-partition-id': 1000,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    properties: { 'write.parquet.compression-codec': 'zstd', ...properties },
  }
  // A path-based table must have no metadata file that is named as a catalog would name it.
  const isPathBased = name.includes('/')
  const file = joinLocation(location, 'metadata', `${isPathBased ? '' : '00000-'}${ports.random.uuid()}.metadata.json`)
  await ports.store.write(file, Buffer.from(JSON.stringify(metadata)))
  await ports.catalog.register(name, file)
  if (isPathBased) await ports.store.delete([file])
}

/** Returns the rows of each of a batch's files. Batches of one size have no id in common. */
export function sampleRows(batchNumber: number, recordCount: number) {
  return COUNTRIES.map((country, i) =>
    Array.from({ length: recordCount }, (_, row) => {
      const id = (batchNumber * COUNTRIES.length + i) * recordCount + row
      return { id: BigInt(id), country, page: `/page/${(id * 7) % 40}`, seconds: (id % 977) / 8 }
    }),
  )
}

type Rows = ReturnType<typeof sampleRows>[number]

function encodeRows(rows: Rows): Uint8Array {
  const leaves = COLUMNS.map(({ iceberg, ...leaf }, i) => ({
    ...leaf,
    repetition_type: 'REQUIRED' as const,
    field_id: i + 1,
  }))
  return new Uint8Array(
    parquetWriteBuffer({
      schema: [{ name: 'table', num_children: leaves.length }, ...leaves],
      columnData: COLUMNS.map(({ name }) => ({ name, data: rows.map((row) => row[name]) })),
    }),
  )
}

export async function appendSampleBatch(
  ports: Ports,
  name: string,
  batchNumber: number,
  recordCount = 500,
): Promise<{ rows: number }> {
  const { metadata } = await loadTable(ports.catalog, name)
  const spec = specOf(metadata, metadata.defaultSpecId)
  const write = async (rows: Rows, i: number): Promise<ContentFile> => {
    const bytes = encodeRows(rows)
    const partition = [COUNTRIES[i]]
    const path = contentLocation(metadata, spec, partition, `${ports.random.uuid()}.parquet`)
    await ports.store.write(path, bytes)
    const size = bytes.length
    return { content: Content.data, path, format: 'PARQUET', specId: spec.id, partition, recordCount, size }
  }
  await appendFiles(ports, name, await Promise.all(sampleRows(batchNumber, recordCount).map(write)))
  return { rows: COUNTRIES.length * recordCount }
}
