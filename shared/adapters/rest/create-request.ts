import type { NewTable } from '../../base/catalog.ts'
import type { Reply } from './http.ts'

interface FirstMetadata {
  'format-version': number
  schemas: unknown[]
  'partition-specs': unknown[]
  properties: Record<string, string>
}

/** Returns the body of the createTable call. The server builds the metadata itself, and may number the fields anew. */
export function createRequest(
  name: string,
  location: string | undefined,
  { metadataAt }: NewTable,
  isStaged = false,
): string {
  const metadata = JSON.parse(metadataAt(location ?? '')) as FirstMetadata
  return JSON.stringify({
    name,
    location,
    schema: metadata.schemas[0],
    'partition-spec': metadata['partition-specs'][0],
    'stage-create': isStaged,
    properties: { ...metadata.properties, 'format-version': String(metadata['format-version']) },
  })
}

/** Reads the folder from the answer to a staged create, which makes no table. */
export function stagedLocation({ status, text }: Reply): string | undefined {
  return status === 200 ? (JSON.parse(text) as { metadata?: { location?: string } }).metadata?.location : undefined
}
