// firn's jobs as the matrix runs them, each with the evidence that it did its work.
import { existsSync } from 'node:fs'
import { mkdir, readdir, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'

/** Returns each Parquet file below `folder`, the newest first. */
export async function parquetFiles(folder) {
  const paths = (await readdir(folder, { recursive: true }))
    .filter((name) => name.endsWith('.parquet'))
    .map((name) => join(folder, name))
  const files = await Promise.all(paths.map(async (path) => ({ ...(await stat(path)), path })))
  return files.sort((a, b) => b.mtimeMs - a.mtimeMs)
}

/** The table's one large file. A copy-on-write delete leaves earlier copies of it. */
const largeOne = (written) => written.find(({ size }) => written.every((other) => size > 0.9 * other.size))

const orphanIn = (folder) => join(folder, 'data/failed-write.parquet')

// `command` and `hasWorked` are given the table, its `folder`, and the Parquet files that the writer left there.
const compact = {
  name: 'compact',
  command: ({ table, written }) => [
    ...['compact', '--min-input-files', '2'],
    ...(table.keepsLargest ? ['--min-file-size-bytes', String(largeOne(written).size)] : []),
  ],
  hasWorked: (report) => report.filesRemoved > report.filesAdded,
}

const rewriteManifests = {
  name: 'rewrite-manifests',
  command: () => ['rewrite-manifests', '--rewrite-all'],
  hasWorked: (report) => report.manifestsRemoved > 0,
}

const tag = {
  name: 'tag',
  command: () => ['tag', 'create'],
  after: ['kept'],
  hasWorked: (report) => report.outcome === 'committed',
}

const expire = {
  name: 'expire',
  command: () => ['expire', '--older-than', '0s', '--checkpoint-retention', '0s'],
  hasWorked(report, { table, written }) {
    const isGone = ({ path }) => !existsSync(path)
    return report.snapshotIds.length > 0 && written.some(isGone) && !(table.keepsLargest && isGone(largeOne(written)))
  },
}

const removeOrphans = {
  name: 'remove-orphans',
  async command({ folder }) {
    await mkdir(join(folder, 'data'), { recursive: true })
    await writeFile(orphanIn(folder), 'PAR1')
    return ['remove-orphans', '--older-than', '0s', '--allow-recent', 'true']
  },
  hasWorked: (_, { folder }) => !existsSync(orphanIn(folder)),
}

/** The jobs in their order. Only the first that rewrites meets the writer's own manifests, so tables differ in that. */
export function jobsFor({ compactsFirst, hasNoSnapshot }) {
  const first = compactsFirst ? [compact, tag, rewriteManifests] : [rewriteManifests, compact, tag]
  return [...first, expire, removeOrphans].filter((job) => job !== tag || !hasNoSnapshot)
}

function mayStay({ subject, reason }, { table, written }) {
  // Orphan removal keeps the metadata files through which readers find a path-based table's current one.
  if (subject.endsWith('.metadata.json')) return true
  return (table.keepsLargest && subject.endsWith(largeOne(written).path)) || table.leftAlone?.test(reason)
}

/** Says what is wrong with a job's report, if anything. */
export function shortfallOf(job, report, context) {
  const undone = [...(report.leftAlone ?? []).filter((left) => !mayStay(left, context)), ...(report.failures ?? [])]
  if (undone.length > 0) return `it left work undone: ${JSON.stringify(undone)}`
  if (!context.table.idle.includes(job.name) && !job.hasWorked(report, context))
    return `it did not do its work: ${JSON.stringify(report)}`
  return undefined
}
