// Keeps the files in the folders that a table has imported. They are another's, wherever the folders lie.
import { isWithin, possiblePathBelow } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { Properties } from '../../iceberg/properties.ts'
import { type ImportPolicy, importOptions, importPolicy } from '../../policy/import.ts'

/** `expired` files were once in the table. Of `orphans`, nothing shows that. */
export type Candidates = 'expired' | 'orphans'

export class ImportedFiles {
  readonly #policy: ImportPolicy
  readonly #candidates: Candidates
  /** Each imported folder's spellings. */
  readonly #imported: Map<string, string[]>
  readonly #spellingsOf: (folder: string) => string[]

  constructor(store: ObjectStore, properties: Properties, candidates: Candidates) {
    this.#policy = importPolicy(properties)
    this.#candidates = candidates
    this.#spellingsOf = (folder) => [...new Set([folder, store.withoutLinks?.(folder) ?? folder])]
    const { adoptedFolders, sourceFolders } = this.#policy
    this.#imported = new Map([...adoptedFolders, ...sourceFolders].map((each) => [each, this.#spellingsOf(each)]))
  }

  /** Returns the adopted folder that certainly holds this one, if its files are the table's to delete. */
  ownedRootOf(folder: string): string | undefined {
    const { ownsFiles, adoptedFolders } = this.#policy
    if (!ownsFiles || this.#candidates !== 'expired') return undefined
    return adoptedFolders.find((adopted) => isWithin(adopted, folder))
  }

  /** Says why the files of a folder must stay, if it may be or lie in an imported one. */
  objectionTo(folder: string): string | undefined {
    if (this.ownedRootOf(folder) !== undefined) return undefined
    const { ownsFiles, adoptedFolders, sourceFolders } = this.#policy
    const spellings = this.#imported.size > 0 ? this.#spellingsOf(folder) : []
    const mayHold = (imported: string) =>
      this.#imported
        .get(imported)
        ?.some((outer) => spellings.some((inner) => possiblePathBelow(outer, inner) !== undefined))
    const adopted = adoptedFolders.find(mayHold)
    if (adopted === undefined) {
      const source = sourceFolders.find(mayHold)
      return source && `it is in ${source}, which firn import has copied from and never changes`
    }
    const isIn = `it is in ${adopted}, whose files firn import has adopted in place`
    if (this.#candidates === 'orphans') return `${isIn}, and it may still be waiting for an import`
    return ownsFiles
      ? `${isIn}, but under another spelling, which may mean another place`
      : `${isIn}, and ${importOptions.ownsFiles.property} does not say that the table owns them`
  }
}
