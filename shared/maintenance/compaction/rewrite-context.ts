import type { ObjectStore } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import { columnSources } from '../../data/column-sources.ts'
import { DeleteResolver } from '../../data/deletes/deleted-rows.ts'
import { fileInput } from '../../data/formats.ts'
import { contentLocation } from '../../iceberg/locations.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type PartitionSpec, type PartitionTuple, restoreTuple } from '../../iceberg/partition.ts'
import type { FileInput } from '../../parquet/merge-types.ts'
import { definitionOf, isOutput, OUTPUT_PREFIX } from './plan-context.ts'
import type { FileGroup, InputFile, PlanContext, PlannedFile } from './types.ts'

/** What the parts of one group's rewrite share. */
export interface RewriteContext extends Pick<Ports, 'spill'> {
  store: ObjectStore
  planContext: PlanContext
  group: FileGroup
  metadata: TableMetadata
  partition: PartitionTuple
  resolver: DeleteResolver
  inputOf(file: InputFile): FileInput
  /** Names a new file in the group's partition, or in another. A replay gets other names. */
  nextLocation(suffix: string, place?: { spec: PartitionSpec; partition: PartitionTuple }): string
  /** Every location that `nextLocation` has returned. */
  named: string[]
}

export function asPlanned({ path, size, rows, sequenceNumber, firstRowId }: InputFile): PlannedFile {
  return { path, size, rows, sequenceNumber, firstRowId }
}

/** Lists the dropped top-level columns, but for those that an equality delete still matches rows by. */
function droppedIdsOf({ schema, columns }: TableMetadata, { deletes }: FileGroup): number[] {
  const keys = deletes.flatMap(({ equalityIds = [] }) => equalityIds.map((id) => columns.get(id)?.ids[0]))
  const needed = new Set([...schema.fields.map(({ id }) => id), ...keys])
  return [...columns.values()].filter(({ id, ids }) => ids.length === 1 && !needed.has(id)).map(({ id }) => id)
}

export async function openRewriteContext(
  ports: Pick<Ports, 'store' | 'random' | 'spill'>,
  planContext: PlanContext,
  group: FileGroup,
): Promise<RewriteContext> {
  const { store } = ports
  const metadata = definitionOf(planContext)
  const spec = specOf(metadata, group.specId)
  const partition = restoreTuple(spec, group.tuple)
  const prefix = OUTPUT_PREFIX + ports.random.uuid()
  const named: string[] = []
  const reading = { ...columnSources(metadata, spec, partition), pageMemoryBytes: planContext.pageMemoryBytes }
  const table = { ...reading, columns: metadata.columns, droppedIds: droppedIdsOf(metadata, group) }
  const inputOf = (file: InputFile): FileInput => ({
    ...fileInput(store, file, table),
    ...reading,
    isCountSure: isOutput(file.path),
  })
  const targets = group.files.map((file) => ({
    input: inputOf(file),
    sequenceNumber: file.sequenceNumber,
    hasEqualityDeletes: file.hasEqualityDeletes ?? false,
  }))
  return {
    store,
    spill: ports.spill,
    planContext,
    group,
    metadata,
    partition,
    resolver: await DeleteResolver.load(store, metadata, {
      targets,
      deletes: group.mergesDeletes ? [] : group.deletes,
      memoryBytes: planContext.deleteMemoryBytes,
    }),
    inputOf,
    named,
    nextLocation(suffix, place = { spec, partition }) {
      const name = `${prefix}-${String(named.length + 1).padStart(5, '0')}${suffix}`
      named.push(contentLocation(metadata, place.spec, place.partition, name))
      return named[named.length - 1]
    },
  }
}
