import { FirnError } from './errors.ts'

/** Checks that something firn stored is of a version that this release reads. `what` names it in the error. */
export function expectVersion1<T extends { version: 1 }>(value: unknown, what: string): T {
  const version = (value as { version?: unknown } | null | undefined)?.version
  if (version === 1) return value as T
  if (typeof version !== 'number') throw new FirnError(`${what} is not one of firn's records: it has no version.`)
  throw new FirnError(`${what} has version ${version}, which this release of firn cannot read. Deploy a later one.`)
}
