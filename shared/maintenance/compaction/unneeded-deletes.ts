import type { DeleteTarget } from '../../iceberg/deletes/delete-index.ts'
import { Content, type ContentFile, fileKey, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import type { HeadFiles } from './head-files.ts'
import type { GroupResult } from './types.ts'

/** Indexes by path the files that stay and that a group has examined. */
function examinationsOf({ keyNow }: HeadFiles, groups: GroupResult[]) {
  const examiners = groups.map(({ settled, appliedDeletes, idleDeletes }) => ({
    settled,
    seen: new Set(settled.length > 0 ? [...appliedDeletes, ...idleDeletes].map(keyNow) : []),
    freed: [] as DeleteTarget[],
  }))
  const examinations = examiners.flatMap((by) =>
    by.settled.map((file) => {
      const standing = file.standing && keyNow(file.standing)
      const isFreeOf = (positions: ManifestEntry): boolean =>
        file.positions && by.seen.has(fileKey(positions.file)) && fileKey(positions.file) !== standing
      return [file.path, { file, by, isFreeOf }] as const
    }),
  )
  return { examiners, examined: new Map(examinations) }
}

const replacedBy = (groups: GroupResult[]): Set<string> =>
  new Set(groups.flatMap((group) => group.replaced.map(({ path }) => path)))

/** Returns, for each of these delete files that some data file still needs, the data files that no longer do. Pure. */
export function appliedPositions(
  head: HeadFiles,
  groups: GroupResult[],
  staying: ManifestEntry[],
): Map<ManifestEntry, string[]> {
  const [replaced, { examined }] = [replacedBy(groups), examinationsOf(head, groups)]
  return new Map(
    staying.flatMap((entry) => {
      const named = [...(head.sharersOf(entry) ?? [])]
      const applied = named.filter((path) => replaced.has(path) || examined.get(path)?.isFreeOf(entry))
      return applied.length > 0 && applied.length < named.length ? [[entry, applied]] : []
    }),
  )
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
  if (head.deletes.length === 0) return []
  const [equality, positions] = [Content.equalityDeletes, Content.positionDeletes].map((content) =>
    head.narrowedTo(head.deletes.filter(({ file }) => file.content === content)),
  )
  const replaced = replacedBy(groups)
  const { examiners, examined } = examinationsOf(head, groups)

  const unneeded = new Set(head.deletes)
  const underPositions: DeleteTarget[] = []
  // No position delete can name a file that was not yet in the table.
  const underEquality = outputs
    .filter(({ file }) => file.content === Content.data)
    .map((output) => head.deleteIndex.targetOf(output))
  for (const target of head.targets()) {
    if (replaced.has(target.path)) continue
    const result = examined.get(target.path)
    if (result?.file.equality) result.by.freed.push(target)
    else underEquality.push(target)
    if (!result?.file.positions) underPositions.push(target)
    else {
      for (const each of positions.forTarget(target)) if (!result.isFreeOf(each)) unneeded.delete(each)
    }
  }
  for (const each of equality.forAny(underEquality).keys()) unneeded.delete(each)
  for (const each of positions.forAny(underPositions).keys()) unneeded.delete(each)
  // A file is freed only of the deletes that its group saw.
  for (const { freed, seen } of examiners)
    for (const each of equality.forAny(freed).keys()) if (!seen.has(fileKey(each.file))) unneeded.delete(each)
  return [...unneeded]
}
