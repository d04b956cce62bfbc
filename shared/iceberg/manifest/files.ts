// Decodes one manifest or manifest list, without asking whether it is whole.
import { type Codec, count, int, record, string } from '../../avro/codecs.ts'
import { readAvroFile } from '../../avro/container.ts'
import type { AvroType } from '../../avro/schema.ts'
import { DamagedFileError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { manifestFileCodec } from './codecs.ts'
import { ManifestContent, type ManifestFile, Status } from './types.ts'

export const PARALLEL_READS = 16

export interface SizedFile {
  location: string
  size: number
}

/** An entry's path and sizes. Only these are decoded, so that a million files stay cheap. */
interface BriefEntry {
  status: number
  file: SizedFile & { recordCount: number }
}

const listCodec = manifestFileCodec(3)
const briefFile = record<BriefEntry['file']>('r2', {
  location: [100, 'file_path', string],
  recordCount: [103, 'record_count', count],
  size: [104, 'file_size_in_bytes', count],
})
const briefEntry = record<BriefEntry>('manifest_entry', {
  status: [0, 'status', int],
  file: [2, 'data_file', briefFile],
})

export async function readList(location: string, bytes: Uint8Array): Promise<ManifestFile[]> {
  const rows = await readAvroFile(location, bytes, listCodec)
  const odd = rows.find(({ content }) => content !== ManifestContent.data && content !== ManifestContent.deletes)
  if (odd) throw new DamagedFileError(location, `it says that ${odd.path} holds neither data nor deletes`)
  return rows
}

/** Java writes a fixed-length partition value with a length before it, against the file's own schema. */
function asJavaWrites(type: AvroType): AvroType {
  if (type.kind === 'fixed' && !type.attributes?.logicalType) return { kind: 'bytes' }
  if (type.kind === 'union') return { ...type, branches: type.branches.map(asJavaWrites) }
  if (type.kind !== 'record') return type
  return { ...type, fields: type.fields.map((field) => ({ ...field, type: asJavaWrites(field.type) })) }
}

export async function readEntries<Entry>(location: string, bytes: Uint8Array, codec: Codec<Entry>): Promise<Entry[]> {
  try {
    return await readAvroFile(location, bytes, codec)
  } catch (error) {
    if (!(error instanceof DamagedFileError)) throw error
    const reader = (written: AvroType) => codec.reader(asJavaWrites(written))
    return readAvroFile(location, bytes, { ...codec, reader }).catch(() => Promise.reject(error))
  }
}

export async function readBriefly(
  store: ObjectStore,
  path: string,
): Promise<{ length: number; entries: BriefEntry[] }> {
  const bytes = await store.read(path)
  return { length: bytes.length, entries: await readEntries(path, bytes, briefEntry) }
}

/** Returns the files that a manifest keeps alive. An entry with the status deleted protects nothing. */
export function liveFilesIn({ entries }: { entries: BriefEntry[] }): SizedFile[] {
  return entries
    .filter(({ status }) => status !== Status.deleted)
    .map(({ file: { location, size } }) => ({ location, size }))
}
