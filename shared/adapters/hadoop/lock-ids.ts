import { canonicalLocation, joinLocation, localPathOf, S3_SCHEMES, schemeOf } from '../../base/location.ts'
import { absoluteLocation } from '../files/paths.ts'

/**
 * Lists the lock ids for the next metadata file: every spelling of each of the table's locations. Java locks the file
 * under its name as Hadoop's `Path` prints it, which depends on the writer's own configuration.
 */
export function lockIds(tableLocations: readonly string[], fileName: string): string[] {
  const spellings = tableLocations.flatMap((table) => {
    const canonical = canonicalLocation(absoluteLocation(table))
    if (localPathOf(table) !== undefined) return [canonical, `file:${canonical}`, canonicalLocation(table)]
    const scheme = schemeOf(canonical)
    const rest = canonical.slice(`${scheme}://`.length).replace(/\/{2,}/g, '/')
    return (scheme === 's3' ? S3_SCHEMES : [scheme]).map((spelling) => `${spelling}://${rest}`)
  })
  return [...new Set(spellings)].map((table) => joinLocation(table, 'metadata', fileName))
}
