// Sorts the entries of many manifests by partition, holding only a slice of them as objects at a time.
import { pMapIterable } from 'p-map'
import { AvroFileWriter, readAvroFile } from '../../avro/container.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { entryCodec } from '../../iceberg/manifest/codecs.ts'
import { listedFiles } from '../../iceberg/manifest/cut-short.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { isLive, type ManifestFile, Status, type StoredEntry } from '../../iceberg/manifest/types.ts'
import { encodeManifests, manifestTargetSize, type NewManifest } from '../../iceberg/manifest/writer.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type PartitionTuple, partitionKey } from '../../iceberg/partition.ts'
import type { Schema } from '../../iceberg/schema.ts'
import { compareValues } from '../../iceberg/values.ts'
import { ENOUGH_ENTRIES, liveFiles, totalLength } from './plan.ts'

const SLICE_ENTRIES = 50_000
/** The stored bytes in a slice. It is the tighter bound where entries have metrics for many columns. */
const SLICE_BYTES = 16 * 1024 ** 2
/** The manifest list may overstate sizes by any amount. */
const MAX_SLICES = 1000
const READ_AHEAD_SLICES = 0.25
const MAX_PARALLEL_READS = 16

/** Sees each input's live entries once, before the first output is made. */
type OnRead = (manifest: ManifestFile, live: StoredEntry[]) => void

function slicesFor(manifests: ManifestFile[], sliceEntries: number): number {
  return Math.max(listedFiles(manifests) / sliceEntries, totalLength(manifests) / SLICE_BYTES)
}

function comparePartitions(a: PartitionTuple, b: PartitionTuple): number {
  for (let i = 0; i < a.length; i++) {
    const [x, y] = [a[i], b[i]]
    const order =
      x === undefined || y === undefined ? Number(y === undefined) - Number(x === undefined) : compareValues(x, y)
    if (order !== 0) return order
  }
  return 0
}

function compareEntries(a: StoredEntry, b: StoredEntry): number {
  return (
    comparePartitions(a.file.partition, b.file.partition) || (a.dataSequenceNumber ?? 0) - (b.dataSequenceNumber ?? 0)
  )
}

/** Yields each manifest's live entries as existing ones, with inherited values filled in. */
function existingEntries(
  reader: ManifestReader,
  inputs: ManifestFile[],
  onRead?: OnRead,
): AsyncIterable<StoredEntry[]> {
  const concurrency = inputs.reduce(
    (most, input) => Math.min(most, Math.ceil(READ_AHEAD_SLICES / slicesFor([input], SLICE_ENTRIES))),
    MAX_PARALLEL_READS,
  )
  const read = async (manifest: ManifestFile): Promise<StoredEntry[]> => {
    const live = (await reader.entries(manifest)).filter(isLive)
    onRead?.(manifest, live)
    return live.map((entry) => ({ ...entry, status: Status.existing }))
  }
  return pMapIterable(inputs, read, { concurrency })
}

/** Returns where each partition's entries begin in the sorted whole, and how many entries that has. */
async function partitionStarts(reader: ManifestReader, inputs: ManifestFile[], onRead: OnRead) {
  const partitions = new Map<string, { tuple: PartitionTuple; count: number }>()
  for await (const entries of existingEntries(reader, inputs, onRead)) {
    for (const { file } of entries) {
      const key = partitionKey(file.specId, file.partition)
      const known = partitions.get(key)
      if (known) known.count++
      // Bytes are copied, since a view would keep its manifest's whole block alive.
      else
        partitions.set(key, {
          tuple: file.partition.map((v) => (v instanceof Uint8Array ? Uint8Array.from(v) : v)),
          count: 1,
        })
    }
  }
  const starts = new Map<string, number>()
  let start = 0
  for (const [key, { count }] of [...partitions].sort(([, a], [, b]) => comparePartitions(a.tuple, b.tuple))) {
    starts.set(key, start)
    start += count
  }
  return { positions: starts, total: start }
}

/** Writes the live entries of manifests of one kind again, in the order of their partitions. */
export async function* clusterManifests(
  store: ObjectStore,
  metadata: TableMetadata,
  inputs: ManifestFile[],
  nextLocation: () => string,
  { sliceEntries = SLICE_ENTRIES, onRead }: { sliceEntries?: number; onRead?: OnRead } = {},
): AsyncGenerator<NewManifest & { bytes: Uint8Array }> {
  const reader = new ManifestReader(store, metadata)
  const sliceCount = Math.min(Math.ceil(slicesFor(inputs, sliceEntries)), MAX_SLICES)
  if (sliceCount <= 1) {
    const all: StoredEntry[][] = []
    for await (const entries of existingEntries(reader, inputs, onRead)) all.push(entries)
    yield* encodeManifests(metadata, all.flat().sort(compareEntries), nextLocation)
    return
  }

  const schemas = new Map<ManifestFile, Schema | undefined>()
  const { positions, total } = await partitionStarts(reader, inputs, (manifest, live) => {
    if (live.length > 0) schemas.set(manifest, live[0].schema)
    onRead?.(manifest, live)
  })
  // A slice does not store its entries' schemas, so each schema's manifests are taken by themselves.
  const distinct = new Map([...schemas.values()].map((each) => [each?.id, each]))
  if (distinct.size > 1) {
    for (const id of distinct.keys()) {
      const alike = inputs.filter((input) => schemas.has(input) && schemas.get(input)?.id === id)
      yield* clusterManifests(store, metadata, alike, nextLocation, { sliceEntries })
    }
    return
  }
  const [schema] = distinct.values()

  // The slices wait as compressed Avro, so together they are no larger than the inputs.
  const codec = entryCodec(3, specOf(metadata, inputs[0].specId))
  const slices = Array.from({ length: sliceCount }, () => new AvroFileWriter('slice', codec, {}))
  for await (const entries of existingEntries(reader, inputs)) {
    for (const entry of entries) {
      const key = partitionKey(entry.file.specId, entry.file.partition)
      const position = positions.get(key) ?? 0
      positions.set(key, position + 1)
      slices[Math.min(Math.floor((position * sliceCount) / total), sliceCount - 1)].add(entry)
    }
  }

  const targetSize = manifestTargetSize(metadata)
  let unfilled: StoredEntry[] = []
  for (let slice = slices.shift(); slice; slice = slices.shift()) {
    const entries = unfilled.concat(await readAvroFile('slice', slice.finish(), codec)).sort(compareEntries)
    if (schema) for (const entry of entries) entry.schema = schema
    unfilled = []
    for (const manifest of encodeManifests(metadata, entries, nextLocation)) {
      const isFull = manifest.bytes.length >= targetSize || liveFiles([manifest.row]) >= ENOUGH_ENTRIES
      if (isFull || slices.length === 0) yield manifest
      else unfilled = unfilled.concat(await readAvroFile('slice', manifest.bytes, codec))
    }
  }
}
