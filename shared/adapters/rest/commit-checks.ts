// What a REST server's answers prove about a commit. Pure.
import type { TableVersion } from '../../base/catalog.ts'
import { itemsOf, membersOf } from '../../base/json-text.ts'
import { outlineOf } from '../metadata-file.ts'

/** The parts of a commit's request that can be looked for afterwards. */
export interface Requested {
  snapshot?: { 'manifest-list': string; 'sequence-number'?: number }
  /** The tags and branches that it sets, besides main. */
  otherRefs: string[]
  changesOnlyRefs: boolean
}

export function requestedIn(requestJson: string): Requested {
  type Update = { action: string; 'ref-name'?: string; snapshot?: Requested['snapshot'] }
  const { updates } = JSON.parse(requestJson) as { updates: Update[] }
  const setRefs = updates.flatMap((update) => (update.action === 'set-snapshot-ref' ? (update['ref-name'] ?? []) : []))
  return {
    snapshot: updates.find(({ snapshot }) => snapshot)?.snapshot,
    otherRefs: setRefs.filter((name) => name !== 'main'),
    changesOnlyRefs: setRefs.length === updates.length && !setRefs.includes('main'),
  }
}

/** Parses only where the list's own UUID is in the text, which it is not after a plain loss. */
export function hasManifestList(version: TableVersion, list: string): boolean {
  const end = /[\w-]*\.avro$/.exec(list)?.[0] ?? ''
  return version.metadataJson.includes(end) && outlineOf(version).manifestLists.includes(list)
}

/**
 * Tells whether a snapshot may lie beneath the only one that a catalog shows. It cannot if that one has the same
 * sequence number, or a lower one. Format v1 has none.
 */
export function mayBeBeneath({ metadataJson }: TableVersion, snapshot: NonNullable<Requested['snapshot']>): boolean {
  const shown = [...itemsOf(membersOf(metadataJson, ['snapshots']).get('snapshots') ?? '[]')]
  const own = snapshot['sequence-number']
  return !own || shown.some((text) => !(Number(membersOf(text).get('sequence-number')) <= own))
}

/** Tells whether a server has answered a commit of tags or branches with success, and has kept none of them. */
export function hasIgnoredRefs({ metadataJson }: TableVersion, { otherRefs, changesOnlyRefs }: Requested): boolean {
  const refs = changesOnlyRefs ? membersOf(metadataJson, ['refs']).get('refs') : undefined
  return refs?.startsWith('{') === true && !otherRefs.some((name) => membersOf(refs).has(name))
}
