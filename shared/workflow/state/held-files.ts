// Holds in memory the files that the steps of a small run would otherwise write for each other, or read twice.

import { bufferSize } from '../../base/buffers.ts'
import { joinLocation } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { overriding } from '../../base/overriding.ts'

/** The limit on manifests kept. The plan and the commit read the same ones, and a manifest never changes. */
const MANIFEST_BYTES = 32 * 1024 ** 2

export interface HeldFiles {
  store: ObjectStore
  /** Whether a file was written below this folder. */
  hasAnyIn(folder: string): boolean
  /** Writes the run's files to the real store, for the state machine to go on with. */
  flush(): Promise<void>
}

/** Returns a store that keeps what is written below `runFolder`, and the manifests that it reads. */
export function holdFiles(real: ObjectStore, runFolder: string): HeldFiles {
  const written = new Map<string, Uint8Array>()
  const manifests = new Map<string, Uint8Array>()
  let room = bufferSize(MANIFEST_BYTES)
  const isBelow = (folder: string, location: string): boolean => location.startsWith(joinLocation(folder, ''))
  const isHeld = (location: string): boolean => isBelow(runFolder, location)

  const store = overriding(real, {
    async read(location, allocate, expectedBytes) {
      // A data file is read into memory that its reader reuses.
      if (allocate) return real.read(location, allocate, expectedBytes)
      const held = written.get(location) ?? manifests.get(location)
      if (held) return held
      const bytes = await real.read(location)
      if (location.endsWith('.avro') && bytes.length <= room) {
        room -= bytes.length
        manifests.set(location, bytes)
      }
      return bytes
    },
    async stat(location) {
      if (!isHeld(location)) return real.stat(location)
      const bytes = written.get(location)
      return bytes && { location, size: bytes.length, modifiedMs: undefined }
    },
    async write(location, bytes) {
      if (isHeld(location)) written.set(location, bytes)
      else await real.write(location, bytes)
    },
    async writeIfAbsent(location, bytes, signal) {
      if (!isHeld(location)) return real.writeIfAbsent(location, bytes, signal)
      if (written.has(location)) return 'exists'
      written.set(location, bytes)
      return 'written'
    },
  })
  return {
    store,
    hasAnyIn: (folder) => [...written.keys()].some((location) => isBelow(folder, location)),
    async flush() {
      for (const [location, bytes] of written) await real.write(location, bytes)
    },
  }
}
