import { FirnError } from '../../base/errors.ts'
import { parseMetadata, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { PlanContext } from './types.ts'

/** Begins the name of every file that a compaction writes. */
export const OUTPUT_PREFIX = 'firn-'

export function isOutput(path: string): boolean {
  return path.includes(OUTPUT_PREFIX, path.lastIndexOf('/'))
}

export function checkVersion(record: { version: number }, what: string): void {
  if (record.version !== 1) throw new FirnError(`${what} has version ${record.version}; a later firn must have made it`)
}

/** The table as it was defined when the job was planned. */
export function definitionOf(planContext: PlanContext): TableMetadata {
  checkVersion(planContext, `the plan for ${planContext.table}`)
  return parseMetadata(planContext.definition, `the plan for ${planContext.table}`)
}
