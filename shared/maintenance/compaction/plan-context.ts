import { expectVersion1 } from '../../base/versioned.ts'
import { parseMetadata, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { PlanContext } from './types.ts'

/** The start of the name of every file that a compaction writes. */
export const OUTPUT_PREFIX = 'firn-'

export function isOutput(path: string): boolean {
  return path.includes(OUTPUT_PREFIX, path.lastIndexOf('/'))
}

/** Returns the table's metadata as of the plan, without its history. */
export function definitionOf(planContext: PlanContext): TableMetadata {
  expectVersion1(planContext, `The plan for ${planContext.table}`)
  return parseMetadata(planContext.definition, `the plan for ${planContext.table}`)
}
