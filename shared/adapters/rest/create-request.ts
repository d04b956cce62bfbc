import type { NewTable } from '../../base/catalog.ts'

interface FirstMetadata {
  'format-version': number
  schemas: unknown[]
  'partition-specs': unknown[]
  properties: Record<string, string>
}

/** Returns the body of the createTable call. The server builds the metadata itself, and may number the fields anew. */
export function createRequest(name: string, location: string | undefined, { metadataAt }: NewTable): string {
  const metadata = JSON.parse(metadataAt(location ?? '')) as FirstMetadata
  return JSON.stringify({
    name,
    location,
    schema: metadata.schemas[0],
    'partition-spec': metadata['partition-specs'][0],
    'stage-create': false,
    properties: { ...metadata.properties, 'format-version': String(metadata['format-version']) },
  })
}
