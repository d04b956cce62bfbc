import {
  ancestorsOf,
  headOf,
  MAIN_BRANCH,
  type Snapshot,
  type TableMetadata,
} from '../../iceberg/metadata/table-metadata.ts'

/** False where expiry has cut the history short of telling. */
function isOffMain(history: Snapshot[], lineage: Snapshot[]): boolean {
  const [head, target] = [history.at(0), lineage[0]]
  if (!head || history.includes(target) || lineage.includes(head)) return false
  return history.some((snapshot) => lineage.includes(snapshot))
}

export function rollbackWarnings(metadata: TableMetadata, target: Snapshot): string[] {
  const history = ancestorsOf(metadata, headOf(metadata, MAIN_BRANCH))
  const lineage = ancestorsOf(metadata, target)
  return isOffMain(history, lineage)
    ? [`snapshot ${target.id} is on another line of history than main, whose commits main now takes`]
    : []
}
