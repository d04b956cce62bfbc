import type { Catalog } from '../base/catalog.ts'
import { parseMetadata, type TableMetadata } from './metadata/table-metadata.ts'

/** One version of a table. */
export interface Table {
  name: string
  metadataLocation: string
  metadata: TableMetadata
}

export async function loadTable(catalog: Catalog, name: string): Promise<Table> {
  const { metadataLocation, metadataJson } = await catalog.load(name)
  return { name, metadataLocation, metadata: parseMetadata(metadataJson, metadataLocation) }
}
