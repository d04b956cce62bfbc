// A table that tests write to as other engines would. hyparquet-writer makes its files, and the peer reader reads them.
import { crc32 } from 'node:zlib'
import { parquetWriteBuffer } from 'hyparquet-writer'
import { RoaringBitmap32 } from 'roaring-wasm'
import { parquetSchema } from '../../shared/data/parquet-layout.ts'
import { appendFiles } from '../../shared/iceberg/commit/append.ts'
import { commitChange } from '../../shared/iceberg/commit/commit-loop.ts'
import { newSnapshotId, SnapshotWriter } from '../../shared/iceberg/commit/snapshot-writer.ts'
import { contentLocation, metadataFolder } from '../../shared/iceberg/locations.ts'
import { ManifestReader } from '../../shared/iceberg/manifest/reader.ts'
import { isLive } from '../../shared/iceberg/manifest/types.ts'
import { formatJson } from '../../shared/iceberg/metadata/json.ts'
import { headOf } from '../../shared/iceberg/metadata/table-metadata.ts'
import { fileMetrics } from '../../shared/iceberg/metrics.ts'
import { loadTable } from '../../shared/iceberg/table.ts'
import { compareValues, encodeValue } from '../../shared/iceberg/values.ts'
import { readEntries, readMetadataFile, readTable, snapshotAt } from './peer-reader.ts'
import { locationsIn, memoryPorts } from './ports.ts'

export const DEFAULT_FIELDS = [
  { id: 1, name: 'id', required: true, type: 'int' },
  { id: 2, name: 'region', required: false, type: 'string' },
  { id: 3, name: 'note', required: false, type: 'string' },
]
const POSITION_FIELDS = [
  { id: 2147483546, name: 'file_path', required: true, type: { kind: 'string' } },
  { id: 2147483545, name: 'pos', required: true, type: { kind: 'long' } },
]

/** Makes rows for the default table. */
export function rowsWith(ids, region = 'eu', note = 'first') {
  return ids.map((id) => ({ id, region, note }))
}

export function range(from, to) {
  return Array.from({ length: to - from }, (_, i) => from + i)
}

function encodeParquet(fields, rows, options) {
  const leaves = parquetSchema(fields).map((leaf) => ({
    name: leaf.name,
    field_id: leaf.fieldId,
    repetition_type: leaf.repetition,
    type: leaf.physicalType,
    type_length: leaf.typeLength,
    logical_type: leaf.logicalType,
    ...(leaf.logicalType?.type === 'STRING' && { converted_type: 'UTF8' }),
  }))
  const columnData = fields.map(({ name }, i) => ({ name: leaves[i].name, data: rows.map((row) => row[name] ?? null) }))
  const schema = [{ name: 'table', num_children: leaves.length }, ...leaves]
  return new Uint8Array(parquetWriteBuffer({ schema, columnData, ...options }))
}

export function encodeVector(positions) {
  const bitmap = new RoaringBitmap32(positions)
  bitmap.optimize()
  const body = Buffer.concat([Buffer.from('d1d33964' + '0100000000000000' + '00000000', 'hex'), bitmap.serialize(true)])
  const bigEndian = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse()
  return Buffer.concat([bigEndian(body.length), body, bigEndian(crc32(body))])
}

function metricsOf(fields, rows) {
  const facts = fields.map(({ id, name, type }) => {
    const values = rows.map((row) => row[name]).filter((value) => value != null)
    const [lower, upper] = [0, -1]
      .map((at) => values.sort(compareValues).at(at))
      .map((v) => (v === undefined ? v : encodeValue(type, v)))
    return [id, { bytes: 1, valueCount: rows.length, nullCount: rows.length - values.length, lower, upper }]
  })
  return fileMetrics(new Map(fields.map((field) => [field, { kind: 'bounds', length: Infinity }])), new Map(facts))
}

export class TestTable {
  constructor(ports, name) {
    this.ports = ports
    this.name = name
  }

  /** Creates a table. `partitionBy` names an identity partition column. Values are written in their physical form. */
  static async create({
    ports = memoryPorts(),
    location = 's3://lake/db/events',
    name = location,
    formatVersion = 2,
    fields = DEFAULT_FIELDS,
    partitionBy,
    properties = {},
  } = {}) {
    const source = fields.find((field) => field.name === partitionBy)
    const spec = source ? [{ 'source-id': source.id, 'field-id': 1000, name: source.name, transform: 'identity' }] : []
    const metadata = {
      'format-version': formatVersion,
      'table-uuid': ports.random.uuid(),
      location,
      ...(formatVersion > 1 && { 'last-sequence-number': 0 }),
      ...(formatVersion > 2 && { 'next-row-id': 0 }),
      'last-updated-ms': ports.clock.now(),
      'last-column-id': fields.length,
      'current-schema-id': 0,
      schemas: [{ type: 'struct', 'schema-id': 0, fields }],
      'default-spec-id': 0,
      'partition-specs': [{ 'spec-id': 0, fields: spec }],
      'last-partition-id': 999 + spec.length,
      'default-sort-order-id': 0,
      'sort-orders': [{ 'order-id': 0, fields: [] }],
      properties: { 'write.parquet.compression-codec': 'snappy', ...properties },
    }
    const file = `${location}/metadata/${name === location ? 'v1' : `00000-${ports.random.uuid()}`}.metadata.json`
    await ports.store.write(file, Buffer.from(JSON.stringify(metadata)))
    if (name !== location) await ports.catalog.register(name, file)
    return new TestTable(ports, name)
  }

  async load() {
    return (await loadTable(this.ports.catalog, this.name)).metadata
  }

  /** Reads the metadata with the peer reader: plain JSON, with snapshot ids as text. */
  async json() {
    return readMetadataFile(this.ports.store, await this.ports.catalog.currentLocation(this.name))
  }

  async rows(options) {
    return readTable(this.ports.store, await this.ports.catalog.currentLocation(this.name), options)
  }

  async ids(options) {
    return (await this.rows(options)).map(({ id }) => id)
  }

  async snapshot(at) {
    return snapshotAt(await this.json(), at)
  }

  /** Reads the manifest entries, including deleted ones. */
  async entries(at) {
    return readEntries(this.ports.store, await this.snapshot(at))
  }

  async dataFiles(at) {
    return (await this.entries(at)).filter(({ status, content }) => status !== 2 && content === 0)
  }

  async deleteFiles(at) {
    return (await this.entries(at)).filter(({ status, content }) => status !== 2 && content !== 0)
  }

  async objects() {
    return locationsIn(this.ports.store, (await this.load()).location)
  }

  async #write(metadata, { fields, rows, specId, partition, parquet, metrics = true, ...described }) {
    const path = contentLocation(metadata, metadata.specs.get(specId), partition, `${this.ports.random.uuid()}.parquet`)
    const bytes = encodeParquet(fields, rows, parquet)
    await this.ports.store.write(path, bytes)
    const file = { path, format: 'PARQUET', specId, partition, recordCount: rows.length, size: bytes.length }
    return { ...file, ...(metrics && metricsOf(fields, rows)), ...described }
  }

  #placeOf(metadata, row, specId = metadata.defaultSpecId) {
    const partition = metadata.specs
      .get(specId)
      .fields.map(({ sourceId }) => row[metadata.columns.get(sourceId).name] ?? undefined)
    return { specId, partition }
  }

  /** Writes one file without committing it. The first row decides the partition. */
  async dataFile(rows, { specId, ...options } = {}) {
    const metadata = await this.load()
    const place = this.#placeOf(metadata, rows[0], specId)
    return this.#write(metadata, { content: 0, fields: metadata.schema.fields, rows, ...place, ...options })
  }

  async equalityDeleteFile(rows, { keys = ['id'], specId, ...options } = {}) {
    const metadata = await this.load()
    const fields = keys.map((key) => metadata.schema.fields.find(({ name }) => name === key))
    const equalityIds = fields.map(({ id }) => id)
    return this.#write(metadata, {
      content: 2,
      fields,
      rows,
      equalityIds,
      ...this.#placeOf(metadata, rows[0], specId),
      ...options,
    })
  }

  /** Writes position deletes for `targets`, pairs of a file and positions. Like Java, it has bounds only for one target. */
  async positionDeleteFile(...targets) {
    const rows = targets
      .toSorted(([a], [b]) => compareValues(a.path, b.path))
      .flatMap(([{ path }, positions]) => positions.map((pos) => ({ file_path: path, pos: BigInt(pos) })))
    const { specId, partition } = targets[0][0]
    const metrics = targets.length === 1
    return this.#write(await this.load(), { content: 1, fields: POSITION_FIELDS, rows, specId, partition, metrics })
  }

  /** Writes one Puffin file with a CRoaring vector for each target. It has no footer, since readers need none. */
  async deletionVectors(...targets) {
    const metadata = await this.load()
    const { specId, partition } = targets[0][0]
    const path = contentLocation(metadata, metadata.specs.get(specId), partition, `${this.ports.random.uuid()}.puffin`)
    const blobs = targets.map(([, positions]) => encodeVector(positions))
    const bytes = Buffer.concat([Buffer.from('PFA1'), ...blobs])
    await this.ports.store.write(path, bytes)
    return targets.map(([data, positions], i) => ({
      ...{ content: 1, path, format: 'PUFFIN', specId, partition, recordCount: positions.length, size: bytes.length },
      referencedDataFile: data.path,
      contentOffset: 4 + Buffer.concat(blobs.slice(0, i)).length,
      contentSize: blobs[i].length,
    }))
  }

  /** Returns the snapshot's id. */
  commit(files, options = {}) {
    const operation = files.some(({ content }) => content !== 0) ? 'overwrite' : 'append'
    return appendFiles(this.ports, this.name, files, { operation, ...options })
  }

  /** Commits one file, and returns it. */
  async append(rows, options) {
    const file = await this.dataFile(rows)
    await this.commit([file], options)
    return file
  }

  /** Commits `count` files of `size` rows one by one, with ids from `from`. */
  async appendMany(count, { size = 3, from = 0, region = 'eu' } = {}) {
    const files = []
    for (const i of range(0, count))
      files.push(await this.append(rowsWith(range(from + i * size, from + (i + 1) * size), region)))
    return files
  }

  /** Adds and removes files with no validation, and merges all manifests into as few as can be. */
  async rewrite({ add = [], remove = [], operation = 'overwrite', branch = 'main', dataSequenceNumber, summary } = {}) {
    const id = newSnapshotId(this.ports.random)
    const writer = new SnapshotWriter(this.ports, id, branch)
    const stage = async ({ metadata }, timestampMs) => {
      const reader = new ManifestReader(this.ports.store, metadata)
      const replacedManifests = await reader.manifests(headOf(metadata, branch))
      const live = (await Promise.all(replacedManifests.map((manifest) => reader.entries(manifest))))
        .flat()
        .filter(isLive)
      const removed = live.filter(({ file }) => remove.some(({ path }) => path === file.path))
      const carried = live.filter((entry) => !removed.includes(entry))
      const added = add.map((file) => ({ file, dataSequenceNumber }))
      return writer.stage(
        metadata,
        { operation, summary, added, removed, carried, replacedManifests, keptManifests: [] },
        timestampMs,
      )
    }
    await commitChange(this.ports, { name: this.name }, { isIn: ({ metadata }) => metadata.snapshots.has(id), stage })
    return id
  }

  /** Commits any change to the metadata's JSON, in which large integers are bigints. */
  async edit(change) {
    const { metadata, metadataLocation } = await loadTable(this.ports.catalog, this.name)
    const logged = { 'timestamp-ms': metadata.lastUpdatedMs, 'metadata-file': metadataLocation }
    const json = { ...metadata.json, 'metadata-log': [...(metadata.json['metadata-log'] ?? []), logged] }
    json['last-updated-ms'] = this.ports.clock.now()
    change(json)
    const proposal = { metadataJson: formatJson(json), metadataFolder: metadataFolder(metadata), gzip: false }
    const outcome = await this.ports.catalog.commit(this.name, metadataLocation, proposal)
    if (outcome.kind !== 'landed') throw new Error(outcome.reason)
  }

  setProperties(properties) {
    return this.edit((json) => Object.assign(json.properties, properties))
  }

  setRef(name, snapshotId, fields = { type: 'branch' }) {
    return this.edit((json) => {
      json.refs = { ...json.refs, [name]: { 'snapshot-id': BigInt(snapshotId), ...fields } }
      if (name === 'main') json['current-snapshot-id'] = BigInt(snapshotId)
    })
  }

  /** Makes a spec with identity on these columns the default, and returns its id. */
  async repartition(...names) {
    const { schema, specs } = await this.load()
    await this.edit((json) => {
      const fields = names.map((name) => {
        const sourceId = schema.fields.find((field) => field.name === name).id
        return { 'source-id': sourceId, 'field-id': ++json['last-partition-id'], name, transform: 'identity' }
      })
      json['partition-specs'].push({ 'spec-id': specs.size, fields })
      json['default-spec-id'] = specs.size
    })
    return specs.size
  }

  upgrade(formatVersion) {
    return this.edit((json) => {
      json['format-version'] = formatVersion
      json['last-sequence-number'] ??= 0
      if (formatVersion > 2) json['next-row-id'] = 0
    })
  }
}
