import { parquetMetadata } from 'hyparquet'
import { ManifestReader } from '../../../shared/iceberg/manifest/reader.ts'
import { isLive } from '../../../shared/iceberg/manifest/types.ts'
import { headOf } from '../../../shared/iceberg/metadata/table-metadata.ts'
import { compact } from '../maintenance/compaction/steps.ts'

export async function footerOf(table, path) {
  return parquetMetadata(new Uint8Array(await table.ports.store.read(path)).buffer)
}

/** Rewrites all of a table, and returns the footer of its one file. */
export async function rewritten(table, flags = {}) {
  await compact(table, { rewriteAll: true, flags })
  const [file, ...others] = await table.dataFiles()
  if (others.length > 0) throw new Error(`the table has ${others.length + 1} files`)
  return footerOf(table, file.path)
}

/** Returns the first live data file, with its metrics. */
export async function manifestEntryOf(table) {
  const metadata = await table.load()
  const reader = new ManifestReader(table.ports.store, metadata)
  const manifests = await reader.manifests(headOf(metadata, 'main'))
  const entries = (await Promise.all(manifests.map((manifest) => reader.entries(manifest)))).flat()
  return entries.find((entry) => isLive(entry) && entry.file.content === 0).file
}
