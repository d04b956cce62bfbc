// Takes an Avro file apart and puts it together, so that damage can be put under its compression.
import { crc32, deflateRawSync } from 'node:zlib'
import { AvroWriter } from '../../shared/avro/bytes.ts'
import { AvroFraming, openAvroFile, readAvroHeader } from '../../shared/avro/container.ts'
import { compressorFor } from '../../shared/compression/codecs.ts'
import { fileInput } from '../../shared/data/formats.ts'
import { checkRowCount } from '../../shared/parquet/read-columns.ts'
import { mutateBytes, mutateJson } from './mutate.ts'

const [snappy, zstd] = [await compressorFor('SNAPPY'), await compressorFor('ZSTD')]

export const COMPRESS = {
  null: (bytes) => bytes,
  deflate: (bytes) => deflateRawSync(bytes),
  snappy: (bytes) =>
    Buffer.concat([snappy.compress(bytes), Buffer.from(Uint32Array.of(crc32(bytes)).buffer).reverse()]),
  zstandard: (bytes) => zstd.compress(bytes),
}

/** `blocks` are pairs of a record count and compressed bytes. */
export function avroFile({ schema, codec = 'null', blocks = [], header = {} }) {
  const [out, framing] = [new AvroWriter(), new AvroFraming('')]
  framing.header(out, { ...header, 'avro.schema': JSON.stringify(schema), 'avro.codec': codec })
  for (const [count, bytes] of blocks) framing.block(out, count, bytes)
  return out.finish()
}

/** Reads all of a data file, as a merge does before it uses a row. */
export async function convertAvro(bytes, rows = 0) {
  const store = {
    read: async () => bytes,
    readRange: async (_, offset, length) => bytes.subarray(offset, offset + length),
  }
  return checkRowCount(fileInput(store, { path: '/in.avro', size: bytes.length, rows, format: 'avro' }))
}

/** Of a file with one block. */
async function partsOf(bytes) {
  const { schemaJson, blocks } = await openAvroFile('', bytes)
  const [{ count, records }] = blocks
  const header = Object.fromEntries(readAvroHeader('', bytes))
  return { header, schema: JSON.parse(schemaJson), count, records: records.buffer }
}

export async function mutateAvro(dice, bytes) {
  const { header, schema, count, records } = await partsOf(bytes)
  const part = dice.pick(['file', 'schema', 'block', 'records', 'records', 'records'])
  const damaging = (name, intact) => (part === name ? mutateBytes(dice, intact) : intact)
  const codec = part === 'block' ? dice.pick(['deflate', 'snappy', 'zstandard', 'zstandard']) : 'null'
  if (part === 'schema') mutateJson(dice, schema)
  const blocks = [[count, damaging('block', COMPRESS[codec](damaging('records', records)))]]
  return damaging('file', avroFile({ header, schema, codec, blocks }))
}
