import type { TableVersion } from '../../base/catalog.ts'
import { membersOf, objectText } from '../../base/json-text.ts'
import { headText } from '../../base/metadata-text.ts'
import type { Reply } from './http.ts'
import type { LoadResult } from './storage-access.ts'

export interface Loaded {
  /** Of the metadata, this has only the head. */
  result: LoadResult
  version: TableVersion
}

/** Cuts the metadata's text out of a reply, and parses none of its history. */
export function loadedIn({ text }: Reply): Loaded | undefined {
  try {
    const members = membersOf(text)
    const metadataJson = members.get('metadata') ?? ''
    const result = JSON.parse(objectText(members.set('metadata', headText(metadataJson)))) as LoadResult
    const metadataLocation = result['metadata-location']
    return metadataLocation && result.metadata.location
      ? { result, version: { metadataLocation, metadataJson } }
      : undefined
  } catch {
    return undefined
  }
}
