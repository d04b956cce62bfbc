// Writes Avro data and delete files with avsc.
import { deflateRawSync } from 'node:zlib'
import { avroType } from './peer-reader.ts'

export const field = (name, id, type) => ({ name, 'field-id': id, type })
export const recordOf = (name, ...fields) => ({ type: 'record', name, fields })
export const PLAIN = recordOf(
  't',
  field('id', 1, 'int'),
  field('region', 2, ['string', 'null']),
  field('note', 3, ['null', 'string']),
)

export function encodeAvro(schema, rows, statedSchema = schema) {
  const sync = Buffer.alloc(16, 7)
  const meta = { 'avro.schema': JSON.stringify(statedSchema), 'avro.codec': 'deflate' }
  const records = deflateRawSync(Buffer.concat(rows.map((row) => avroType(schema).toBuffer(row))))
  const parts = [
    avroType({ type: 'map', values: 'string' }).toBuffer(meta),
    sync,
    avroType('int').toBuffer(rows.length),
    avroType('bytes').toBuffer(records),
    sync,
  ]
  return Buffer.concat([Buffer.from('Obj\x01'), ...parts])
}

export async function avroFile(table, schema, rows, described = {}) {
  const path = `${(await table.json()).location}/data/${table.ports.random.uuid()}.avro`
  const bytes = encodeAvro(schema, rows)
  await table.ports.store.write(path, bytes)
  return {
    content: 0,
    path,
    format: 'AVRO',
    specId: 0,
    partition: [],
    recordCount: rows.length,
    size: bytes.length,
    ...described,
  }
}
