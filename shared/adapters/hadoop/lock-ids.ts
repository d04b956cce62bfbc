import { canonicalLocation, joinLocation, localPathOf, S3_SCHEMES, schemeOf } from '../../base/location.ts'
import { absoluteLocation } from '../files/paths.ts'

/**
 * Java locks the next metadata file under its name as Hadoop's `Path` prints it, which follows the writer's own
 * configuration. So every spelling is taken, of each name that the table is known by.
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
