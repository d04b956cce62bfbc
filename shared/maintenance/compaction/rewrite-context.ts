import type { ObjectStore } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import { readingAvro, sizeToRead } from '../../data/avro/avro-inputs.ts'
import { columnSources } from '../../data/column-sources.ts'
import { DeadRows } from '../../data/deletes/deleted-rows.ts'
import { contentLocation } from '../../iceberg/locations.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type PartitionSpec, type PartitionTuple, restoreTuple } from '../../iceberg/partition.ts'
import type { FileInput } from '../../parquet/merge-types.ts'
import { definitionOf, OUTPUT_PREFIX } from './plan-context.ts'
import type { CompactionJob, FileGroup, InputFile, PlannedFile } from './types.ts'

/** What the parts of one group's rewrite share. */
export interface Workbench extends Pick<Ports, 'spill'> {
  store: ObjectStore
  job: CompactionJob
  group: FileGroup
  metadata: TableMetadata
  partition: PartitionTuple
  dead: DeadRows
  inputOf(file: InputFile): FileInput
  /** Names a new file in the group's partition, or in another. A replay gets other names. */
  nextLocation(suffix: string, place?: { spec: PartitionSpec; partition: PartitionTuple }): string
  /** Every location that it gave. */
  named: string[]
}

export function asPlanned({ path, size, rows, sequenceNumber, firstRowId }: InputFile): PlannedFile {
  return { path, size, rows, sequenceNumber, firstRowId }
}

export async function openWorkbench(
  ports: Pick<Ports, 'store' | 'random' | 'spill'>,
  job: CompactionJob,
  group: FileGroup,
): Promise<Workbench> {
  const store = readingAvro(ports.store)
  const metadata = definitionOf(job)
  const spec = specOf(metadata, group.specId)
  const partition = restoreTuple(spec, group.tuple)
  const prefix = OUTPUT_PREFIX + ports.random.uuid()
  const named: string[] = []
  const sources = columnSources(metadata, spec, partition)
  const inputOf = (file: InputFile): FileInput => ({
    location: file.path,
    size: sizeToRead(file),
    rowCount: file.rows,
    ...sources,
  })
  const targets = group.files.map((file) => ({
    input: inputOf(file),
    sequenceNumber: file.sequenceNumber,
    hasEqualityDeletes: file.hasEqualityDeletes ?? false,
  }))
  return {
    store,
    spill: ports.spill,
    job,
    group,
    metadata,
    partition,
    dead: await DeadRows.load(store, metadata, { targets, deletes: group.deletes, memoryBytes: job.deleteMemoryBytes }),
    inputOf,
    named,
    nextLocation(suffix, place = { spec, partition }) {
      const name = `${prefix}-${String(named.length + 1).padStart(5, '0')}${suffix}`
      named.push(contentLocation(metadata, place.spec, place.partition, name))
      return named[named.length - 1]
    },
  }
}
