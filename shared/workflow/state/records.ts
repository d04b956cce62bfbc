import { FirnError } from '../../base/errors.ts'
import type { RecordKey, RecordStore } from '../../base/record-store.ts'
import { backoffMs } from '../../base/retry.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import type { StepPorts } from '../ports.ts'

export type RecordPorts = Pick<StepPorts, 'clock' | 'random'> & { records: RecordStore }

// Everything in a table's records can be rebuilt, so those of a table that is long gone may simply expire.
const KEEP_MS = 90 * 24 * 60 * 60_000
const FOR_EVER_MS = 1000 * KEEP_MS
const MAX_ATTEMPTS = 12
const BACKOFF = { minWaitMs: 10, maxWaitMs: 1000 }

export async function readRecord<T extends { version: 1 }>(ports: RecordPorts, key: RecordKey): Promise<T | undefined> {
  return (await fetchRecord<T>(ports, key)).value
}

/**
 * Changes a record atomically, and returns what it then holds. `change` returns its argument to leave the record as it
 * is, or undefined to delete it. It may be called several times, even on its own result.
 */
export async function updateRecord<T extends { version: 1 }>(
  ports: RecordPorts,
  key: RecordKey,
  change: (current: T | undefined) => T | undefined,
  { keepForEver = false } = {},
): Promise<T | undefined> {
  const { records, clock, random } = ports
  const keepMs = keepForEver ? FOR_EVER_MS : KEEP_MS
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const { value, revision } = await fetchRecord<T>(ports, key)
    const next = change(value)
    if (next === value) return value
    const written =
      next === undefined && revision !== undefined
        ? await records.delete(key, revision)
        : await records.put(key, next, { revision, keepUntilMs: clock.now() + keepMs })
    if (written) return next
    await clock.sleep(backoffMs(BACKOFF, attempt, random))
  }
  throw new FirnError(`${key.subject}: others changed its ${key.kind} record ${MAX_ATTEMPTS} times in a row.`)
}

async function fetchRecord<T extends { version: 1 }>({ records }: RecordPorts, key: RecordKey) {
  const stored = await records.get(key)
  const value = stored && expectVersion1<T>(stored.value, `The ${key.kind} record of ${key.subject}`)
  return { value, revision: stored?.revision }
}
