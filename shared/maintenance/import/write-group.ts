// Turns one group of source files into data files, by copying their rows or by adopting them.
import pMap from 'p-map'
import { FileError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { writeDataFiles } from '../../data/formats.ts'
import type { SourceReader, Target } from '../../data/import/source-reader.ts'
import { TableOrder } from '../../data/order/row-order.ts'
import { parquetSchema } from '../../data/parquet-layout.ts'
import { contentLocation } from '../../iceberg/locations.ts'
import { Content, type ContentFile } from '../../iceberg/manifest/types.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { PartitionTuple } from '../../iceberg/partition.ts'
import type { MergeResult } from '../../parquet/merge-types.ts'
import { type SectionWriter, sortParquet } from '../../parquet/sort/sort.ts'
import type { CompactionPolicy } from '../../policy/compaction.ts'
import { discard } from '../cleanup/discard.ts'
import type { ImportFile, ImportGroup } from './groups.ts'
import { isUnchanged } from './list-source.ts'

export interface WriteContext {
  ports: Ports
  reader: SourceReader
  /** The table as the files are written for it. */
  metadata: TableMetadata
  target: Target
  policy: CompactionPolicy
  inPlace: boolean
  /** Takes the bytes that a sort has read. The reader reports the others itself. */
  onProgress(bytes: number): void
}

export interface WrittenGroup {
  /** The source files whose rows `outputs` hold. */
  sources: ImportFile[]
  outputs: ContentFile[]
  /** Files that changed or went while they were read. A later run takes them. */
  unsteady: ImportFile[]
}

const REQUESTS_AT_ONCE = 16

function checkNoneSkipped({ skipped: [first] }: Pick<MergeResult, 'skipped'>): void {
  if (first) throw new FileError(first.location, first.reason)
}

/** Adds the location of each file to `named` before it is begun. */
async function copyRows(context: WriteContext, group: ImportGroup, named: string[]): Promise<ContentFile[]> {
  const { ports, reader, metadata, target, policy, onProgress } = context
  const { store, spill } = ports
  const spec = specOf(metadata, metadata.defaultSpecId)
  const schema = parquetSchema(target.fields)
  const verify = policy.verify === 'sample' ? 'sample' : 'full'
  const prefix = `import-${ports.random.uuid()}`
  const outputs: ContentFile[] = []
  const onSection = async (partition: PartitionTuple, write: SectionWriter): Promise<void> => {
    const nextLocation = (suffix: string): string => {
      const name = `${prefix}-${String(named.length + 1).padStart(5, '0')}${suffix}`
      named.push(contentLocation(metadata, spec, partition, name))
      return named[named.length - 1]
    }
    const to = { store, metadata, schema, inputs: [], fileBytes: policy.targetFileSize, nextLocation }
    const written = await writeDataFiles({ ...to, verify }, write)
    checkNoneSkipped(written)
    for (const file of written.files)
      outputs.push({ ...file, content: Content.data, specId: spec.id, partition, sortOrderId: 0 })
  }

  if (group.partition) await onSection(group.partition, (sink) => reader.write(group.files, target, sink))
  else {
    const inputs = await pMap(group.files, (file) => reader.inputOf(file, target), { concurrency: 4 })
    const order = new TableOrder(metadata, schema, spec, [])
    const labelOf = order.partitionOf.bind(order)
    const memoryBytes = policy.sortMemory
    checkNoneSkipped(
      await sortParquet({ schema, inputs, order, labelOf, verify, memoryBytes, spill, onSection, onProgress }),
    )
  }
  return outputs
}

async function adopt({ reader, metadata, target }: WriteContext, group: ImportGroup): Promise<ContentFile[]> {
  const place = { content: Content.data, specId: metadata.defaultSpecId, partition: group.partition ?? [] }
  const describe = async (file: ImportFile): Promise<ContentFile[]> => {
    if (!reader.adopt) throw new FileError(file.location, 'a file of this format cannot be adopted')
    const described = await reader.adopt(file, metadata, target)
    return described.recordCount === 0 ? [] : [{ ...described, ...place }]
  }
  return (await pMap(group.files, describe, { concurrency: REQUESTS_AT_ONCE })).flat()
}

async function unsteadyAmong({ store }: Ports, files: ImportFile[]): Promise<Set<ImportFile>> {
  const now = await pMap(files, ({ location }) => store.stat(location), { concurrency: REQUESTS_AT_ONCE })
  return new Set(files.filter((file, i) => !now[i] || !isUnchanged(file, now[i])))
}

/**
 * Writes a group. If a file has changed since it was listed, it may have been read in half, so the group is written
 * again without it. After a throw, nothing of the group is left.
 */
export async function writeGroup(context: WriteContext, group: ImportGroup): Promise<WrittenGroup> {
  const { ports, inPlace } = context
  if (group.files.length === 0) return { sources: [], outputs: [], unsteady: [] }
  const named: string[] = []
  let unsteady: Set<ImportFile>
  try {
    const outputs = await (inPlace ? adopt(context, group) : copyRows(context, group, named))
    unsteady = await unsteadyAmong(ports, group.files)
    if (unsteady.size === 0) return { sources: group.files, outputs, unsteady: [] }
  } catch (error) {
    const blamed = error instanceof FileError ? group.files.filter(({ location }) => location === error.location) : []
    unsteady = await unsteadyAmong(ports, blamed).catch(() => new Set())
    if (unsteady.size === 0) {
      await discard(ports.store, named)
      throw error
    }
  }
  await discard(ports.store, named)
  const rest = await writeGroup(context, { ...group, files: group.files.filter((file) => !unsteady.has(file)) })
  return { ...rest, unsteady: [...unsteady, ...rest.unsteady] }
}
