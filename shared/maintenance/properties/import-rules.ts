// What a change by hand does to the properties that `firn import` keeps. Pure.
import { isWithin } from '../../base/location.ts'
import { trueOrFalse } from '../../base/quantities.ts'
import type { Properties } from '../../iceberg/properties.ts'
import { ADOPTED_FOLDERS, importOptions, LEDGER, readableFolders, SOURCE_FOLDERS } from '../../policy/import.ts'

type Change = { property: string; from: string | null; to: string | null }

const OWNS_FILES = importOptions.ownsFiles.property

function droppedFolders({ from, to }: Change): string[] {
  const kept = readableFolders(to)
  return readableFolders(from).filter((folder) => !kept.some((each) => isWithin(each, folder)))
}

function warningOf(change: Change, properties: Properties): string | undefined {
  const { property, to } = change
  if (property === LEDGER) {
    return to === null
      ? `without ${LEDGER}, the next firn import adds every file of its source again`
      : `firn import goes by ${LEDGER}, and adds again any file that this ledger lacks`
  }
  if (property === OWNS_FILES && trueOrFalse.parse(to ?? '')) {
    const folders = readableFolders(properties.get(ADOPTED_FOLDERS)).join(' and ') || 'the folders that it adopts'
    return `expiry may now delete the table's files in ${folders}, so nothing else may read them. It does so only within the delete scope: give --delete-within for those and for the table's folder`
  }
  const dropped = property === SOURCE_FOLDERS ? droppedFolders(change) : []
  return dropped.length > 0 ? `${property} no longer protects the files in ${dropped.join(' and ')}` : undefined
}

/** A folder may be added by hand, as after Spark's `add_files`. An adopted one cannot be taken off the list. */
export function reviewImportChanges(properties: Properties, changes: Change[]) {
  const dropped = changes.filter(({ property }) => property === ADOPTED_FOLDERS).flatMap(droppedFolders)
  return {
    refusals: dropped.map(
      (folder) => `${ADOPTED_FOLDERS} must keep ${folder}; to let firn delete adopted files, set ${OWNS_FILES}=true`,
    ),
    warnings: changes.flatMap((change) => warningOf(change, properties) ?? []),
  }
}
