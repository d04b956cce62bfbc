// Commits imported rows together with the ledger's record of their source files.
import { isSameLocation, joinLocation, parentOf } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import { type CommitResult, commitChange } from '../../iceberg/commit/commit-loop.ts'
import { newSnapshotId, SnapshotWriter } from '../../iceberg/commit/snapshot-writer.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import type { ContentFile } from '../../iceberg/manifest/types.ts'
import { headOf, MAIN_BRANCH, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { Table } from '../../iceberg/table.ts'
import { IMPORTED_FILES, LEDGER } from '../../policy/import.ts'
import { discard } from '../cleanup/discard.ts'
import { checkDeletable } from '../preconditions/checks.ts'
import { importedFiles, type Ledger, type LedgerCommit, undoneCommits, withCommit } from './ledger.ts'
import { currentLedger, ledgerFolder, writeLedger } from './ledger-files.ts'
import type { ListedFile } from './list-source.ts'

export interface ImportCommit {
  sources: ListedFile[]
  outputs: ContentFile[]
  /** The table's properties to set, given those that it has by then. */
  propertiesFor(metadata: TableMetadata): Record<string, string>
}

/** `declined` means that another import has added some of the sources. */
export type ImportCommitResult = CommitResult & { snapshotId: bigint; ledger: Ledger; warnings: string[] }

/** Returns the ledger with one more commit, in a new file. All its segments are in that file's folder. */
function nextLedger(ledger: Ledger, undone: Set<string>, commit: LedgerCommit, location: string): Ledger {
  const hasMoved = ledger.segments.some((each) => !isSameLocation(parentOf(each.location), parentOf(location)))
  const segments = hasMoved
    ? [{ location, commits: [...ledger.segments.flatMap(({ commits }) => commits), commit] }]
    : withCommit(ledger.segments, commit, location)
  return { segments, undone: [...undone] }
}

/** Lists the ledger's files that the new one has taken in, where firn may delete them. */
function superseded(table: Table, before: Ledger, after: Ledger): string[] {
  try {
    checkDeletable(table)
  } catch {
    return []
  }
  return before.segments
    .map(({ location }) => location)
    .filter((location) => isSameLocation(parentOf(location), ledgerFolder(table.metadata)))
    .filter((location) => !after.segments.some((kept) => kept.location === location))
}

/** `known` is the ledger as last read, which spares reading it again. The outputs are the caller's to discard. */
export async function commitImport(
  ports: Ports,
  planned: Table,
  known: Ledger,
  { sources, outputs, propertiesFor }: ImportCommit,
): Promise<ImportCommitResult> {
  const { store, random } = ports
  const snapshotId = newSnapshotId(random)
  const writer = new SnapshotWriter(ports, snapshotId, MAIN_BRANCH)
  const files: LedgerCommit['files'] = sources.map(({ key, size, modifiedMs }) => [key, size, modifiedMs ?? null])
  let [before, after] = [known, known]
  let staged: string | undefined
  const lost: string[] = []

  const committing = commitChange(
    ports,
    { name: planned.name, uuid: planned.metadata.uuid },
    {
      isIn: ({ metadata }) => metadata.snapshots.has(snapshotId),
      onLost() {
        writer.markLost()
        if (staged !== undefined) lost.push(staged)
      },
      async stage(table, timestampMs) {
        const { metadata } = table
        before = (await currentLedger(ports, table, before)).ledger
        const undone = undoneCommits(before, metadata)
        const imported = importedFiles(before, undone)
        if (sources.some(({ key }) => imported.has(key))) return []

        const sequenceNumber = metadata.formatVersion === 1 ? 0 : metadata.lastSequenceNumber + 1
        const commit = { snapshotId: String(snapshotId), sequenceNumber, timestampMs, files }
        const wanted = propertiesFor(metadata)
        const folder = ledgerFolder({
          ...metadata,
          properties: new Map([...metadata.properties, ...Object.entries(wanted)]),
        })
        staged = joinLocation(folder, `${random.uuid()}.json.gz`)
        after = nextLedger(before, undone, commit, staged)
        await writeLedger(store, metadata, after)

        // There is a snapshot even if no file has rows, since a REST catalog guards only refs against a race.
        const keptManifests = await new ManifestReader(store, metadata).manifests(headOf(metadata, MAIN_BRANCH))
        const added = outputs.map((file) => ({ file }))
        const summary = { [IMPORTED_FILES]: String(sources.length) }
        const untouched = { keptManifests, removed: [], replacedManifests: [], carried: [] }
        const updates = await writer.stage(metadata, { operation: 'append', summary, added, ...untouched }, timestampMs)
        return [...updates, { action: 'set-properties', updates: { ...wanted, [LEDGER]: staged } }]
      },
    },
  )
  const result = await committing.catch(async (error) => {
    writer.markLost()
    await discard(store, [...writer.unusedFiles(), ...lost, ...(staged === undefined ? [] : [staged])])
    throw error
  })
  const replaced = result.kind === 'landed' ? superseded(result.table, before, after) : []
  const warnings = await discard(store, [...writer.unusedFiles(), ...lost, ...replaced])
  return { ...result, snapshotId, ledger: result.kind === 'landed' ? after : before, warnings }
}
