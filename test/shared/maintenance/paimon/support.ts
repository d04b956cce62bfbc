// Writes Paimon's metadata by hand, for states that a real writer seldom leaves. The interop suite has real tables.
import avro from 'avsc'
import { PaimonTable } from '../../../../shared/paimon/table.ts'
import { MemoryStore } from '../../../support/memory-store.ts'
import { drivenClock, locationsIn } from '../../../support/ports.ts'

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
})
const NAMED = { _FILE_NAME: 'string', _FILE_SIZE: 'long' }
const FILE = {
  ...NAMED,
  _LEVEL: 'int',
  _EXTRA_FILES: { type: 'array', items: 'string' },
  _EXTERNAL_PATH: ['null', 'string'],
}
const LIST = avro.Type.forSchema(record('List', NAMED))
const ENTRY = avro.Type.forSchema(
  record('Entry', { _KIND: 'int', _PARTITION: 'bytes', _BUCKET: 'int', _FILE: record('File', FILE) }),
)

async function avroFile(type, records) {
  const encoder = new avro.streams.BlockEncoder(type, { writeHeader: 'always' })
  for (const each of records) encoder.write(each)
  return Buffer.concat(await encoder.end().toArray())
}

export async function testTable(options = {}, { location = 's3://lake/db.db/t', store = undefined } = {}) {
  const clock = drivenClock()
  const files = store ?? new MemoryStore(clock)
  const put = (path, content) => files.write(`${location}/${path}`, Buffer.from(content))
  const text = async (path) => Buffer.from(await files.read(`${location}/${path}`)).toString()
  await put('schema/schema-0', JSON.stringify({ id: 0, primaryKeys: ['id'], partitionKeys: [], options }))
  const manifests = []
  let id = 0

  const entry = (kind) => (file) => {
    const { name, level = 0, extra = [], external = null } = typeof file === 'string' ? { name: file } : file
    const fields = { _FILE_NAME: name, _FILE_SIZE: 4, _LEVEL: level, _EXTRA_FILES: extra, _EXTERNAL_PATH: external }
    return { _KIND: kind, _PARTITION: Buffer.alloc(0), _BUCKET: 0, _FILE: fields }
  }

  async function commit({ add = [], remove = [], ...fields }) {
    id++
    const added = add.map(entry(0))
    for (const { _FILE } of added) {
      for (const name of [_FILE._FILE_NAME, ..._FILE._EXTRA_FILES]) await put(`bucket-0/${name}`, 'data')
    }
    const manifest = await avroFile(ENTRY, [...remove.map(entry(1)), ...added])
    const delta = { _FILE_NAME: `manifest-${id}`, _FILE_SIZE: manifest.length }
    await put(`manifest/manifest-${id}`, manifest)
    await put(`manifest/base-${id}`, await avroFile(LIST, manifests))
    await put(`manifest/delta-${id}`, await avroFile(LIST, [delta]))
    manifests.push(delta)
    const lists = { baseManifestList: `base-${id}`, deltaManifestList: `delta-${id}` }
    const json = JSON.stringify({
      version: 3,
      id,
      schemaId: 0,
      ...lists,
      commitKind: 'APPEND',
      timeMillis: clock.now(),
      ...fields,
    })
    await put(`snapshot/snapshot-${id}`, json.replace('{', '{"commitIdentifier":9223372036854775807,'))
    await put('snapshot/LATEST', String(id))
  }

  const table = new PaimonTable(files, location)
  return {
    table,
    store: files,
    location,
    clock,
    put,
    text,
    commit,
    tag: async (name, snapshot = id) => put(`tag/tag-${name}`, await text(`snapshot/snapshot-${snapshot}`)),
    tagNames: async () => (await table.tags()).map(({ name }) => name),
    paths: async (folder = '') =>
      (await locationsIn(files, `${location}/${folder}`)).map((file) => file.slice(location.length + 1)),
    /** Removes the snapshot files before this one, and no others. */
    async expireBefore(earliest) {
      await files.delete(Array.from({ length: earliest }, (_, each) => table.fileOf('snapshot', each)))
      await put('snapshot/EARLIEST', String(earliest))
    },
  }
}
