import type { Ports } from '../../base/ports.ts'
import { headOf } from '../../iceberg/metadata/table-metadata.ts'
import type { Table } from '../../iceberg/table.ts'
import { markerLocation, writeMarker } from './markers.ts'

const HOLD_MS = 30 * 60_000
const RENEW_MS = 5 * 60_000

/**
 * While `rewrite` runs, keeps firn's orphan removal in any process away from its outputs, and expiry away from the
 * history since the branch's head. The jobs call it themselves, so that no caller of theirs can forget.
 * A commit's safety does not rest on it, so a note that cannot be written stops nothing.
 */
export async function withSnapshotPin<T>(
  { store, clock, random }: Ports,
  { metadata, metadataLocation }: Table,
  branch: string,
  rewrite: () => Promise<T>,
): Promise<T> {
  const head = headOf(metadata, branch)
  if (!head) return rewrite()

  const location = markerLocation(metadataLocation, 'rewrite', random.uuid())
  const base = { tableUuid: metadata.uuid, snapshotId: String(head.id), startedMs: clock.now() }
  const renew = () =>
    writeMarker(store, location, { version: 1, kind: 'rewrite', ...base, untilMs: clock.now() + HOLD_MS }).catch(
      () => {},
    )
  let written = renew()
  await written
  const timer = setInterval(() => {
    written = written.then(renew)
  }, RENEW_MS).unref()
  try {
    return await rewrite()
  } finally {
    clearInterval(timer)
    await written
    await store.delete([location]).catch(() => {})
  }
}
