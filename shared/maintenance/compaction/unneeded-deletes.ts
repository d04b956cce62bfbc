import { Content, type ContentFile, fileKey, type ManifestEntry, Status } from '../../iceberg/manifest/types.ts'
import type { HeadFiles } from './head-files.ts'
import type { GroupResult, SettledFile } from './types.ts'

function isFreedFrom({ file }: ManifestEntry, settled: SettledFile, seen: ReadonlySet<string>): boolean {
  const key = fileKey(file)
  if (!seen.has(key)) return false
  return file.content === Content.equalityDeletes ? settled.equality : settled.positions && key !== settled.standing
}

/**
 * Returns the delete files that no data file needs once these groups are committed. Pure. Being applied in a rewrite is
 * not enough: every remaining data file and every output is checked.
 */
export function unneededDeletes(
  head: HeadFiles,
  groups: GroupResult[],
  outputs: { file: ContentFile; dataSequenceNumber: number }[],
): ManifestEntry[] {
  const unneeded = new Set(head.deletes)
  if (unneeded.size === 0) return []
  const replaced = new Set(groups.flatMap((group) => group.replaced.map(({ path }) => path)))
  const examined = new Map(
    groups.flatMap(({ settled, appliedDeletes, idleDeletes }) => {
      const seen = new Set([...appliedDeletes, ...idleDeletes])
      return settled.map((file) => [file.path, { file, seen }])
    }),
  )

  for (const target of head.targets()) {
    if (unneeded.size === 0) return []
    const { path } = target
    if (replaced.has(path)) continue
    const result = examined.get(path)
    for (const each of head.deleteIndex.forTarget(target)) {
      if (head.mayName(each, path) && !(result && isFreedFrom(each, result.file, result.seen))) unneeded.delete(each)
    }
  }
  for (const output of outputs.filter(({ file }) => file.content === Content.data)) {
    for (const each of head.deleteIndex.forDataFile({ ...output, status: Status.added, snapshotId: 0n })) {
      // No position delete can name a file that was not yet in the table.
      if (each.file.content === Content.equalityDeletes) unneeded.delete(each)
    }
  }
  return [...unneeded]
}
