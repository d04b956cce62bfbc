import { FirnError, UnsupportedError } from '../../base/errors.ts'
import type { LeftAlone } from '../../base/left-alone.ts'
import { canonicalLocation, hdfsLocationOf, joinLocation, nameOf, parentOf } from '../../base/location.ts'
import type { ObjectInfo, ObjectStore } from '../../base/object-store.ts'
import { isPartitionFolder, isPassedOver, tableFormatOf } from './hive-paths.ts'
import type { ImportRequest } from './types.ts'

export interface ListedFile extends ObjectInfo {
  /** Its name in the ledger, which is the same however the source is spelled. */
  key: string
  /** The folders between the external table and the file. Files of one folder share the array. */
  folders: string[]
}

export interface SourceListing {
  /** The key of the folder, or of the one file. */
  key: string
  isOneFile?: true
  /** How many of each file's `folders` are part of the source's own location. */
  outerFolders: number
  files: ListedFile[]
  passedOver: number
  leftAlone: LeftAlone[]
  warnings: string[]
}

export const realLocation = (store: ObjectStore, location: string): string => store.withoutLinks?.(location) ?? location

/** A cluster has many names, and a file that is taken for another is only left alone. So a key on HDFS has none. */
export function keyOf(location: string): string {
  const hdfs = hdfsLocationOf(location)
  return hdfs ? `hdfs:${hdfs.path}` : canonicalLocation(location)
}

/** Returns the partition folders that a location ends in, since `sales/dt=1` is a part of the table `sales`. */
function outerFoldersOf(folder: string): string[] {
  return isPartitionFolder(nameOf(folder)) ? [...outerFoldersOf(parentOf(folder)), nameOf(folder)] : []
}

const NO_FILE = 'it is not a file, and firn follows no link to a folder; import such a link by its own name'
const STREAM_LOG =
  'Spark Structured Streaming writes to the source. firn does not read its _spark_metadata, so it also imports any file that a failed batch left'

/** Lists the data files of a folder, or the one file that was named. Throws for the folder of a table format. */
export async function listSource(store: ObjectStore, request: ImportRequest): Promise<SourceListing> {
  const { source, onProgress } = request
  const key = keyOf(realLocation(store, source))
  const files: ListedFile[] = []
  const warnings = new Set<string>()
  const prefix = joinLocation(source, '')
  const outer = outerFoldersOf(source)
  let [passedOver, bytes] = [0, 0]
  const leftAlone: LeftAlone[] = []
  const onOther = (subject: string): void => {
    if (!isPassedOver(subject.slice(prefix.length).split('/'))) leftAlone.push({ subject, reason: NO_FILE })
  }
  for await (const file of store.list(source, { onOther })) {
    const path = file.location.slice(prefix.length)
    const names = path.split('/')
    const format = tableFormatOf(names)
    if (format) {
      throw new UnsupportedError(
        `${source} holds a table in the ${format} format (there is ${path}), whose files are not its rows; import only plain folders`,
      )
    }
    if (names.includes('_spark_metadata')) warnings.add(STREAM_LOG)
    if (file.size === 0 || isPassedOver(names)) {
      passedOver++
      continue
    }
    const folders = [...outer, ...names.slice(0, -1)]
    const last = files.at(-1)?.folders
    files.push({
      ...file,
      key: joinLocation(key, path),
      folders: last?.join('/') === folders.join('/') ? last : folders,
    })
    bytes += file.size
    onProgress?.({ step: 'listing', files: files.length, bytes, bytesDone: 0 })
  }
  const listing = { key, outerFolders: outer.length, files, passedOver, leftAlone, warnings: [...warnings] }
  return files.length + passedOver > 0 ? listing : ((await listOneFile(store, source)) ?? listing)
}

async function listOneFile(store: ObjectStore, source: string): Promise<SourceListing | undefined> {
  const folder = parentOf(source)
  // A bucket is no object, and cannot be asked for as one.
  const file = /^\w+:\/\/[^/]*$/.test(source) ? undefined : await store.stat(source)
  if (!file) return undefined
  if (file.size === 0) throw new FirnError(`${source} is an empty file`)
  const key = joinLocation(keyOf(realLocation(store, folder)), nameOf(source))
  const folders = outerFoldersOf(folder)
  return {
    key,
    isOneFile: true,
    outerFolders: folders.length,
    files: [{ ...file, key, folders }],
    passedOver: 0,
    leftAlone: [],
    warnings: [],
  }
}

/** Tells whether a file is as it was. S3 gives milliseconds in some replies only, so seconds are compared. */
export function isUnchanged(...versions: [Stamp, Stamp]): boolean {
  const [before, now] = versions.map(({ size, modifiedMs = 0 }) => `${size} ${Math.floor(modifiedMs / 1000)}`)
  return before === now
}

export type Stamp = Pick<ObjectInfo, 'size' | 'modifiedMs'>
