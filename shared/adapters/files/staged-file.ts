import { randomUUID } from 'node:crypto'
import { linkSync } from 'node:fs'
import { type FileHandle, mkdir, open, rename, unlink } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import type { ObjectWriter } from '../../base/object-store.ts'
import { codeOf, isAbsent, writeError } from './file-errors.ts'

export function isStagingName(name: string): boolean {
  return name.startsWith('.firn-') && name.endsWith('.tmp')
}

export async function removeFile(path: string): Promise<void> {
  try {
    await unlink(path)
  } catch (error) {
    if (!isAbsent(error) && codeOf(error) !== 'ENAMETOOLONG') throw error
  }
}

/** Removes the `.crc` side file. Hadoop's local file system fails a read if it is stale, but not if it is absent. */
export function removeHadoopChecksum(path: string): Promise<void> {
  return removeFile(join(dirname(path), `.${basename(path)}.crc`))
}

/** A file written under a temporary name, which takes its real name only once it is whole and on disk. */
export class StagedFile implements ObjectWriter {
  readonly #location: string
  readonly #path: string
  readonly #stagingPath: string
  #handle: Promise<FileHandle> | undefined
  #appended: Promise<void> = Promise.resolve()

  constructor(location: string, path: string) {
    this.#location = location
    this.#path = resolve(path)
    this.#stagingPath = join(dirname(this.#path), `.firn-${randomUUID()}.tmp`)
  }

  write(chunks: readonly Uint8Array[]): Promise<void> {
    // Chained, so that a failed write also fails `close`.
    this.#appended = this.#appended.then(() => this.#orDiscard(() => this.#append(chunks)))
    return this.#appended
  }

  close(): Promise<void> {
    return this.#orDiscard(async () => {
      await this.#flush()
      await removeHadoopChecksum(this.#path)
      await rename(this.#stagingPath, this.#path)
      // Again, for a Hadoop writer that replaced the file in between.
      await removeHadoopChecksum(this.#path)
      await syncFolder(dirname(this.#path))
    })
  }

  /** Closes the file as `close` does, but leaves an existing file alone. */
  closeIfAbsent(signal?: AbortSignal): Promise<'written' | 'exists'> {
    return this.#orDiscard(async () => {
      await this.#flush()
      signal?.throwIfAborted()
      try {
        linkSync(this.#stagingPath, this.#path)
      } catch (error) {
        if (codeOf(error) === 'EEXIST') return 'exists'
        throw error
      } finally {
        await removeFile(this.#stagingPath)
      }
      await removeHadoopChecksum(this.#path)
      await syncFolder(dirname(this.#path))
      return 'written'
    })
  }

  async abort(): Promise<void> {
    await this.#appended.catch(() => {})
    await this.#discard()
  }

  #open(): Promise<FileHandle> {
    this.#handle ??= makeFolder(dirname(this.#path)).then(() => open(this.#stagingPath, 'wx'))
    return this.#handle
  }

  async #append(chunks: readonly Uint8Array[]): Promise<void> {
    const handle = await this.#open()
    for (const batch of batchesOf(chunks)) {
      let { bytesWritten } = await handle.writev(batch)
      // A full disk shows first as a short write.
      for (const chunk of batch) {
        if (bytesWritten < chunk.length) await handle.writeFile(chunk.subarray(Math.max(bytesWritten, 0)))
        bytesWritten -= chunk.length
      }
    }
  }

  async #flush(): Promise<void> {
    await this.#appended
    const handle = await this.#open()
    await handle.sync()
    await handle.close()
  }

  async #orDiscard<T>(step: () => Promise<T>): Promise<T> {
    try {
      return await step()
    } catch (error) {
      await this.#discard()
      throw writeError(this.#location, error)
    }
  }

  async #discard(): Promise<void> {
    await this.#handle?.then((handle) => handle.close()).catch(() => {})
    await removeFile(this.#stagingPath).catch(() => {})
  }
}

async function makeFolder(folder: string): Promise<void> {
  const topmostNew = await mkdir(folder, { recursive: true })
  if (topmostNew === undefined) return
  for (let made = folder; made.length >= topmostNew.length; made = dirname(made)) await syncFolder(dirname(made))
}

/** Flushes a folder to disk, without which a new name may not survive a power cut. */
async function syncFolder(folder: string): Promise<void> {
  let handle: FileHandle | undefined
  try {
    handle = await open(folder, 'r')
    await handle.sync()
  } catch (error) {
    // Not every system can sync a folder.
    if (!['EINVAL', 'ENOTSUP', 'EPERM', 'EISDIR', 'EACCES'].includes(codeOf(error) ?? '')) throw error
  } finally {
    await handle?.close()
  }
}

/** For a larger write Linux takes huge pages of cache, which are slow to get on a virtual machine. */
const WRITE_BYTES = 1024 * 1024

function* batchesOf(chunks: readonly Uint8Array[]): Generator<Uint8Array[]> {
  let batch: Uint8Array[] = []
  let bytes = 0
  for (const chunk of chunks) {
    if (batch.length > 0 && bytes + chunk.length > WRITE_BYTES) {
      yield batch
      batch = []
      bytes = 0
    }
    batch.push(chunk)
    bytes += chunk.length
  }
  if (batch.length > 0) yield batch
}
