import type { Catalog, TableVersion } from '../base/catalog.ts'
import { overriding } from '../base/overriding.ts'
import { parseMetadata, type TableMetadata } from './metadata/table-metadata.ts'

/** One version of a table. */
export interface Table {
  name: string
  metadataLocation: string
  metadata: TableMetadata
  /** The length of the metadata's text, uncompressed. */
  metadataBytes: number
  /** The catalog's reason why none of its files may be deleted. */
  whyFilesStay?: string
}

type Parsed = Pick<Table, 'metadata' | 'metadataBytes'> & { version: TableVersion }

/** The versions last parsed. A server's summary of a file can be spelled otherwise, so there is one of each. */
interface Memory {
  file?: Parsed
  summary?: Parsed
}

const MEMORY = Symbol('the versions last parsed')
type Remembering = Catalog & { [MEMORY]?: Memory }

/**
 * Returns a catalog that remembers the version last loaded. `loadTable` still asks what is current, but downloads only
 * a new version, and parses only what is new in it. Make one for each step or job, since it holds that version.
 */
export function rememberingTables(catalog: Catalog): Catalog {
  if ((catalog as Remembering)[MEMORY]) return catalog
  const memory: Memory = {}
  return overriding<Remembering>(catalog, {
    [MEMORY]: memory,
    load: (table, options) => catalog.load(table, { known: memory.file?.version, ...options }),
  })
}

/** Returns the metadata file that a catalog remembers. */
export function rememberedFile(catalog: Catalog): TableVersion | undefined {
  return (catalog as Remembering)[MEMORY]?.file?.version
}

/** Parses a version, with the help of what the catalog remembers. */
export function tableAt(catalog: Catalog, name: string, version: TableVersion): Table {
  const { metadataLocation, metadataJson, whyFilesStay } = version
  const memory = (catalog as Remembering)[MEMORY] ?? {}
  const kind = version.isSummary ? 'summary' : 'file'
  const last = memory[kind] ?? memory.file ?? memory.summary
  const { metadata, metadataBytes } =
    last?.version.metadataJson === metadataJson
      ? last
      : {
          metadata: parseMetadata(metadataJson, metadataLocation, last?.metadata),
          metadataBytes: Buffer.byteLength(metadataJson),
        }
  memory[kind] = { version, metadata, metadataBytes }
  return { name, metadataLocation, metadata, metadataBytes, ...(whyFilesStay && { whyFilesStay }) }
}

export async function loadTable(catalog: Catalog, name: string): Promise<Table> {
  return tableAt(catalog, name, await catalog.load(name))
}
