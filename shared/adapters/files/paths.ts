import { realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { canonicalLocation, localPathOf, withoutTrailingSlash } from '../../base/location.ts'

/** Resolves a local path against the working directory. Its scheme keeps its spelling. */
export function absoluteLocation(location: string): string {
  const path = localPathOf(location)
  if (path === undefined) return withoutTrailingSlash(location)
  return location.slice(0, location.length - path.length) + resolve(path)
}

/** Returns the canonical location, with links followed where it is a local path that exists. */
export function realLocation(location: string): string {
  const absolute = canonicalLocation(absoluteLocation(location))
  try {
    return localPathOf(absolute) === undefined ? absolute : realpathSync.native(absolute)
  } catch {
    return absolute
  }
}
