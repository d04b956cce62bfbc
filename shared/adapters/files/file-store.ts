import { closeSync, type Dirent, fstatSync, openSync, read, readSync, statSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { promisify } from 'node:util'
import pMap from 'p-map'
import { FileError } from '../../base/errors.ts'
import { compareLocations, joinLocation, localPathOf } from '../../base/location.ts'
import {
  type Allocate,
  type DeleteFailure,
  freshBytes,
  type ListOptions,
  type ObjectInfo,
  type ObjectStore,
} from '../../base/object-store.ts'
import { isAbsent, problemOf, readError } from './file-errors.ts'
import { isStagingName, removeFile, removeHadoopChecksum, StagedFile } from './staged-file.ts'

/** Up to here a blocking read costs less than the trips through the thread pool would. */
const BLOCKING_READ_BYTES = 1024 * 1024
const MAX_BYTES_PER_READ = 2 ** 30
const DELETES_AT_ONCE = 16

const readAsync = promisify(read)

/** The local file system. Writes are atomic, and on disk when they resolve. */
export class FileStore implements ObjectStore {
  read(location: string, allocate?: Allocate): Promise<Uint8Array> {
    return this.readRange(location, 0, Number.POSITIVE_INFINITY, allocate)
  }

  async readRange(location: string, offset: number, length: number, allocate = freshBytes): Promise<Uint8Array> {
    let fd: number | undefined
    try {
      fd = openSync(pathOf(location), 'r')
      const size = Math.max(0, Math.min(length, fstatSync(fd).size - offset))
      const bytes = allocate(size)
      for (let filled = 0; filled < size; ) {
        const wanted = Math.min(size - filled, MAX_BYTES_PER_READ)
        const got =
          size <= BLOCKING_READ_BYTES
            ? readSync(fd, bytes, filled, wanted, offset + filled)
            : (await readAsync(fd, bytes, filled, wanted, offset + filled)).bytesRead
        if (got === 0) throw new FileError(location, 'the file shrank while it was being read')
        filled += got
      }
      return bytes
    } catch (error) {
      throw readError(location, error)
    } finally {
      if (fd !== undefined) closeSync(fd)
    }
  }

  async stat(location: string): Promise<ObjectInfo | undefined> {
    return infoOf(location)
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    const file = this.openWriter(location)
    await file.write([bytes])
    await file.close()
  }

  async writeIfAbsent(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<'written' | 'exists'> {
    const file = this.openWriter(location)
    await file.write([bytes])
    return file.closeIfAbsent(signal)
  }

  openWriter(location: string): StagedFile {
    return new StagedFile(location, pathOf(location))
  }

  /** Lists files without following links to folders, since what lies behind one is not this folder's. */
  async *list(folder: string, options: ListOptions = {}): AsyncIterable<ObjectInfo> {
    const { startAfter = '' } = options
    for (const location of await childrenOf(folder)) {
      const isAfter = compareLocations(location, startAfter) > 0
      if (location.endsWith('/')) {
        if (isAfter || startAfter.startsWith(location)) yield* this.list(location, options)
      } else if (isAfter) {
        const info = infoOf(location)
        if (info) yield info
        else options.onOther?.(location)
      }
    }
  }

  async *listFolders(folder: string): AsyncIterable<string> {
    for (const location of await childrenOf(folder)) {
      if (location.endsWith('/')) yield location.slice(0, -1)
    }
  }

  async delete(locations: readonly string[]): Promise<DeleteFailure[]> {
    const failures = await pMap(locations, deleteOne, { concurrency: DELETES_AT_ONCE })
    return failures.flat()
  }
}

function pathOf(location: string): string {
  const path = localPathOf(location)
  if (path === undefined) throw new FileError(location, 'this is not a path on this machine')
  return path
}

function infoOf(location: string): ObjectInfo | undefined {
  try {
    const stats = statSync(pathOf(location), { throwIfNoEntry: false })
    return stats?.isFile() ? { location, size: stats.size, modifiedMs: Math.floor(stats.mtimeMs) } : undefined
  } catch (error) {
    if (isAbsent(error)) return undefined
    throw readError(location, error)
  }
}

/** Lists a folder's children in order. Folders end in a slash, which sorts them where their files belong. */
async function childrenOf(folder: string): Promise<string[]> {
  let entries: Dirent[]
  try {
    entries = await readdir(pathOf(folder), { withFileTypes: true })
  } catch (error) {
    if (isAbsent(error)) return []
    throw readError(folder, error)
  }
  const prefix = joinLocation(folder, '')
  return entries
    .filter((entry) => !isStagingName(entry.name))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
    .sort(compareLocations)
    .map((name) => prefix + name)
}

async function deleteOne(location: string): Promise<DeleteFailure[]> {
  try {
    const path = pathOf(location)
    await removeHadoopChecksum(path)
    await removeFile(path)
    return []
  } catch (error) {
    return [{ location, reason: problemOf(error) }]
  }
}
