import { randomUUID } from 'node:crypto'
import { open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { FirnError, messageOf } from '../../base/errors.ts'
import type { SpillSpace } from '../../base/spill.ts'

/** Spills to the system's temporary folder, or to the one given. */
export function diskSpill(folder = tmpdir()): SpillSpace {
  const fail = (cause: unknown): never => {
    throw new FirnError(
      `a sort could not spill to ${folder}: ${messageOf(cause)}. Give it more room (TMPDIR names the folder), ` +
        'raise sort-memory-bytes, or lower max-file-group-size-bytes',
      { cause },
    )
  }
  return {
    async create() {
      const path = join(folder, `firn-spill-${randomUUID()}`)
      const handle = await open(path, 'ax+', 0o600).catch(fail)
      // With no name, it leaves nothing behind even if the process is killed.
      await unlink(path).catch((cause) => handle.close().then(() => fail(cause)))
      let size = 0
      return {
        async append(bytes) {
          await handle.appendFile(bytes).catch(fail)
          size += bytes.length
          return size - bytes.length
        },
        async read(offset, length) {
          const bytes = new Uint8Array(length)
          const { bytesRead } = await handle.read(bytes, 0, length, offset).catch(fail)
          return bytes.subarray(0, bytesRead)
        },
        close: () => handle.close().catch(() => {}),
      }
    },
  }
}
