import { randomUUID } from 'node:crypto'
import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import type { Catalog, Proposal, TableVersion } from '../../../../shared/base/catalog.ts'
import { type Clock, systemClock } from '../../../../shared/base/clock.ts'
import type { ObjectStore } from '../../../../shared/base/object-store.ts'
import { systemRandom } from '../../../../shared/base/random.ts'
import { newSnapshotId } from '../../../../shared/iceberg/commit/snapshot-writer.ts'
import { formatJson, parseJson } from '../../../../shared/iceberg/metadata/json.ts'

export const bytesOf = (text: string) => new TextEncoder().encode(text)
export const textOf = (bytes: Uint8Array) => new TextDecoder().decode(bytes)

/** Real time, but a wait between retries is over at once. */
export const impatientClock: Clock = { now: systemClock.now, sleep: (ms) => systemClock.sleep(Math.min(ms, 5)) }

/** Time passes only in `sleep`, a second at a time, and `onTick` runs in between. */
export function steppedClock(onTick = async () => {}) {
  const clock = {
    nowMs: 0,
    now: () => clock.nowMs,
    async sleep() {
      clock.nowMs += 1000
      await onTick()
    },
  }
  return clock
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = []
  for await (const item of items) all.push(item)
  return all
}

export async function namesIn(store: ObjectStore, folder: string): Promise<string[]> {
  return (await collect(store.list(folder))).map(({ location }) => location.slice(folder.length + 1))
}

/** Removed when the test ends. */
export function tempFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'firn-adapters-')))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** An empty table that Java accepts. */
export function firstMetadata(location: string, fields = {}): string {
  const empty = {
    'last-updated-ms': 1000,
    'last-sequence-number': 0,
    'last-column-id': 1,
    'current-schema-id': 0,
    schemas: [{ type: 'struct', 'schema-id': 0, fields: [{ id: 1, name: 'id', required: true, type: 'long' }] }],
    'default-spec-id': 0,
    'partition-specs': [{ 'spec-id': 0, fields: [] }],
    'last-partition-id': 999,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    snapshots: [],
    'metadata-log': [],
  }
  return JSON.stringify({ 'format-version': 2, 'table-uuid': randomUUID(), location, ...empty, ...fields })
}

export async function registerEmpty({ catalog, store }, name: string, fields = {}, location = `s3://bucket/${name}`) {
  const file = `${location}/metadata/00000-${randomUUID()}.metadata.json`
  await store.write(file, bytesOf(firstMetadata(location, fields)))
  await catalog.register(name, file)
}

/** Adds a snapshot that is named for its writer. */
export function propose(
  base: TableVersion,
  writer: string,
  { gzip = false, logSize = 100, afterMs = 1, id = newSnapshotId(systemRandom) } = {},
): Proposal {
  const metadata = parseJson(base.metadataJson)
  const entry = { 'metadata-file': base.metadataLocation, 'timestamp-ms': metadata['last-updated-ms'] }
  metadata['metadata-log'] = [...metadata['metadata-log'], entry].slice(-logSize)
  metadata['last-updated-ms'] += afterMs
  const parent = metadata.snapshots.at(-1)?.['snapshot-id']
  const snapshot = {
    'snapshot-id': id,
    'parent-snapshot-id': parent,
    'sequence-number': metadata.snapshots.length + 1,
    'timestamp-ms': Date.now(),
    summary: { operation: 'append' },
    'manifest-list': writer,
  }
  metadata.snapshots.push(snapshot)
  const request = {
    requirements: [{ type: 'assert-ref-snapshot-id', ref: 'main', 'snapshot-id': parent ?? null }],
    updates: [
      { action: 'add-snapshot', snapshot },
      { action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': id },
    ],
  }
  const metadataFolder = `${metadata.location}/metadata`
  return { requestJson: formatJson(request), metadataJson: formatJson(metadata), metadataFolder, gzip }
}

export async function commitOnce(catalog: Catalog, table: string, writer: string, options = {}) {
  const base = await catalog.load(table)
  return catalog.commit(table, base.metadataLocation, propose(base, writer, options))
}

export async function writersOf(catalog: Catalog, table: string): Promise<string[]> {
  return JSON.parse((await catalog.load(table)).metadataJson).snapshots.map((snapshot) => snapshot['manifest-list'])
}

/** Runs `around` in place of a method's next call. */
export function interceptOnce(target: object, method: string, around: (original: () => Promise<unknown>) => unknown) {
  const original = target[method]
  target[method] = async (...args) => {
    target[method] = original
    return around(() => original.apply(target, args))
  }
}
