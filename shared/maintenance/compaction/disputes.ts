// Checks what a commit takes from the manifests against the files themselves. Where the two differ, engines differ
// on the rows, and any rewrite would change what one of them sees.

import pMap from 'p-map'
import { type ColumnSources, columnSources } from '../../data/column-sources.ts'
import type { Evidence } from '../../data/deletes/evidence.ts'
import { claimOfData, claimOfDeletes, describeFalseClaim, type KeyClaim } from '../../data/deletes/key-claims.ts'
import { FILES_AT_ONCE } from '../../data/deletes/read-ahead.ts'
import { type DeleteTarget, type Place, referencedFile } from '../../iceberg/deletes/delete-index.ts'
import { Content, fileKey, isDeletionVector, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { HeadFiles } from './head-files.ts'
import { isOutput } from './plan-context.ts'
import type { GroupResult } from './types.ts'

/** Limits the footers that a commit reads, since it must finish in time to win its race. */
const MAX_STAYING_FILES = 10_000

export interface Disputes {
  /** By partition key: why it is left alone. */
  partitions: Map<string, string>
  /** The delete files that are in dispute, or that nothing proves to be unneeded. Each with the reason. */
  staying: Map<ManifestEntry, string>
}

interface StagedCommit {
  metadata: TableMetadata
  head: HeadFiles
  evidence: Evidence
  groups: GroupResult[]
  baseSequenceNumber: number
  /** The delete files that the commit would drop, going by the manifests. */
  leaving: ReadonlySet<ManifestEntry>
}

function record({ partitions, staying }: Disputes, places: Iterable<Place>, deletes: ManifestEntry[], reason: string) {
  for (const { key } of places) if (!partitions.has(key)) partitions.set(key, reason)
  for (const entry of deletes) if (!staying.has(entry)) staying.set(entry, reason)
}

/** Checks that a position delete file names no live file beyond those that its entry states, before it is dropped. */
async function checkPositions({ head, evidence, groups, leaving }: StagedCommit, disputes: Disputes): Promise<void> {
  const applied = new Set(groups.flatMap(({ appliedDeletes }) => appliedDeletes))
  // A rewrite that applied a delete file for one data file has seen that it names no other.
  const isProven = ({ file }: ManifestEntry): boolean =>
    file.content !== Content.positionDeletes ||
    isDeletionVector(file) ||
    (referencedFile(file) !== undefined && applied.has(fileKey(file)))
  const unproven = [...leaving].filter((entry) => !isProven(entry))
  await evidence.readNames([...new Set([...unproven, ...head.suspects])])
  const unread = unproven.filter((entry) => !evidence.namesIn(entry))
  record(disputes, [], unread, 'it cannot be read, so nothing proves that no file needs it')

  const namers = new Map<string, ManifestEntry[]>()
  for (const entry of new Set([...head.deletes, ...head.suspects])) {
    for (const path of evidence.namesIn(entry) ?? []) if (!namers.get(path)?.push(entry)) namers.set(path, [entry])
  }
  const index = head.deleteIndex
  for (const target of head.targets()) {
    const named = (namers.get(target.path) ?? []).flatMap((entry) => index.disputeIfNamed(target, entry))
    for (const { entry, reason } of [...index.disputesOver(target), ...named])
      record(disputes, [target.place], [entry], reason)
  }
}

/** Checks bounds against the files wherever only they rule an equality delete out, or let it be dropped. */
async function checkMetrics(commit: StagedCommit, disputes: Disputes): Promise<void> {
  const { metadata, head, evidence, baseSequenceNumber, leaving } = commit
  const index = head.deleteIndex
  const deletes = new Map<ManifestEntry, Set<Place>>()
  const [inputs, staying]: DeleteTarget[][] = [[], []]
  // These will be matched against the outputs' metrics.
  const isLater = ({ file, dataSequenceNumber }: ManifestEntry): boolean =>
    file.content === Content.equalityDeletes && dataSequenceNumber > baseSequenceNumber
  for (const target of head.targets()) {
    if (target.columns.length === 0) continue
    const isInput = head.data.has(target.path)
    const ruledOut = index.ruledOutFor(target).filter((entry) => isInput || leaving.has(entry))
    // firn takes an output's metrics from its values.
    if (ruledOut.length > 0 && !isOutput(target.path)) (isInput ? inputs : staying).push(target)
    for (const entry of isInput ? ruledOut.concat(index.forTarget(target).filter(isLater)) : ruledOut) {
      if (!deletes.get(entry)?.add(target.place)) deletes.set(entry, new Set([target.place]))
    }
  }

  const check = async (
    claim: KeyClaim,
    sources: ColumnSources,
    places: Iterable<Place>,
    needing: () => ManifestEntry[],
  ) => {
    const holds = await evidence.holds(metadata, claim, sources)
    if (holds === false) record(disputes, places, needing(), describeFalseClaim(claim))
    else if (!holds) record(disputes, [], needing(), `${claim.path} cannot be read to check its bounds`)
  }
  const checkData = (target: DeleteTarget): Promise<void> => {
    const { place } = target
    const sources = columnSources(metadata, specOf(metadata, place.specId), place.tuple)
    return check(claimOfData(target), sources, [place], () => index.ruledOutFor(target))
  }
  const options = { concurrency: FILES_AT_ONCE }
  await pMap(deletes, ([entry, places]) => check(claimOfDeletes(metadata, entry), {}, places, () => [entry]), options)
  await pMap(inputs, checkData, options)
  if (staying.length <= MAX_STAYING_FILES) {
    await pMap(staying, checkData, options)
    return
  }
  const reason = `only the bounds of ${staying.length} data files say that none needs it, and a commit checks at most ${MAX_STAYING_FILES}`
  for (const target of staying) record(disputes, [], index.ruledOutFor(target), reason)
}

export async function findDisputes(commit: StagedCommit): Promise<Disputes> {
  const { misstated, deletes, suspects } = commit.head
  const disputes = { partitions: new Map(misstated.partitions), staying: new Map(misstated.deletes) }
  if (deletes.length + suspects.length === 0) return disputes
  await checkPositions(commit, disputes)
  await checkMetrics(commit, disputes)
  return disputes
}
