// The names that Iceberg's own writers give to files in a metadata folder. Other engines keep files there too, and
// find them by name, so that no metadata refers to them.
import { isMetadataFile } from '../../iceberg/metadata/version-files.ts'

const UUID = '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}'

const NAMES = [
  // Manifest lists.
  `snap--?\\d+-(\\d+-)?${UUID}\\.avro`,
  // Manifests: of a commit, of firn's rewrite, of Spark's rewrite and of Spark's import.
  `${UUID}(-clustered)?-m\\d+\\.avro`,
  `optimized-m-${UUID}\\.avro`,
  `stage-\\d+-task-\\d+-manifest-${UUID}\\.avro`,
  // Statistics, which begin with a snapshot's id or with Trino's query id.
  `(-?\\d+|\\d{8}_\\d{6}_\\w+)-${UUID}\\.stats`,
  `partition-stats--?\\d+-${UUID}\\.(parquet|avro|orc)`,
  `${UUID}-version-hint\\.temp`,
].map((name) => new RegExp(`^${name}$`, 'i'))

/** Returns whether Iceberg writes such a name. `path` is relative to the metadata folder. */
export function isIcebergName(path: string): boolean {
  return (isMetadataFile(path) && !path.includes('/')) || NAMES.some((name) => name.test(path))
}
