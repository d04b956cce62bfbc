import { parquetReadObjects } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { seededRandom } from '../../../support/ports.ts'

const raw = (value) => value
const parsers = { timestampFromMicroseconds: raw, timestampFromNanoseconds: raw, dateFromDays: raw }

/** Every live data file, with its rows as they are stored. */
export async function storedFiles(table) {
  const files = []
  for (const entry of await table.dataFiles()) {
    const file = new Uint8Array(await table.ports.store.read(entry.path)).buffer
    files.push({ ...entry, rows: await parquetReadObjects({ file, compressors, parsers, utf8: false }) })
  }
  return files
}

export function setSortOrder(table, ...fields) {
  return table.edit((json) => {
    const spelled = fields.map(([id, transform = 'identity', direction = 'asc', nulls = 'nulls-first']) => ({
      'source-id': id,
      transform,
      direction,
      'null-order': nulls,
    }))
    json['sort-orders'].push({ 'order-id': 7, fields: spelled })
    json['default-sort-order-id'] = 7
  })
}

/** Makes a spec of these source ids and transforms the current one. */
export function setSpec(table, ...fields) {
  return table.edit((json) => {
    const spelled = fields.map(([id, transform], i) => ({
      'source-id': id,
      'field-id': ++json['last-partition-id'],
      name: `p${i}`,
      transform,
    }))
    json['default-spec-id'] = json['partition-specs'].length
    json['partition-specs'].push({ 'spec-id': json['default-spec-id'], fields: spelled })
  })
}

export function shuffled(items, seed = 1) {
  const random = seededRandom(seed)
  return items
    .map((item) => [random.fraction(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item)
}

export async function appendInFiles(table, rows, count) {
  const size = Math.ceil(rows.length / count)
  const files = []
  for (let from = 0; from < rows.length; from += size) files.push(await table.dataFile(rows.slice(from, from + size)))
  await table.commit(files)
  return files
}
