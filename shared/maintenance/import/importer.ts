// Carries out a plan: writes wave after wave, and commits now and then, so that a kill loses little.
import { isDeepStrictEqual } from 'node:util'
import pMap from 'p-map'
import { FileError } from '../../base/errors.ts'
import { isSameLocation } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import { plural } from '../../base/quantities.ts'
import type { SourceReader } from '../../data/import/source-reader.ts'
import { createTable } from '../../iceberg/commit/create.ts'
import type { TableDefinition } from '../../iceberg/create-table.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { sumOf } from '../../parquet/sum.ts'
import { LEDGER_FOLDER, withAdoptedFolder, withSourceFolder } from '../../policy/import.ts'
import { discard } from '../cleanup/discard.ts'
import { outcomeOf } from '../outcome.ts'
import { checkChangeable } from '../preconditions/checks.ts'
import { commitImport } from './commit.ts'
import { bytesIn, type ImportGroup } from './groups.ts'
import type { Ledger } from './ledger.ts'
import type { ListedFile } from './list-source.ts'
import { type ImportPlan, nameMappingFor } from './plan.ts'
import { checkApart, foldersOf, type Survey } from './survey.ts'
import type { ImportReport, ImportRequest } from './types.ts'
import { type WriteContext, type WrittenGroup, writeGroup } from './write-group.ts'

const GROUPS_AT_ONCE = 8
/** Written files are committed after this long, or once they are this many. */
const COMMIT = { everyMs: 30_000, outputs: 5000 }
const UNSTEADY = 'it changed while it was read; a later run imports it'

export interface Work {
  reader: SourceReader
  plan: ImportPlan
  planFor(metadata: TableMetadata): ImportPlan
  onProgress(bytes: number): void
  /** Of a table that has yet to be created. */
  definition?: TableDefinition
}

/** Tells whether files that were written for the draft suit the table that was then created. */
function suits(draft: TableMetadata, created: TableMetadata): boolean {
  const layoutOf = (metadata: TableMetadata) => {
    const { id, fields } = specOf(metadata, metadata.defaultSpecId)
    return [metadata.schema.fields, id, fields.map(({ sourceId, transform }) => [sourceId, transform])]
  }
  return isSameLocation(draft.location, created.location) && isDeepStrictEqual(layoutOf(draft), layoutOf(created))
}

export class Importer {
  readonly #ports: Ports
  readonly #request: ImportRequest
  readonly #survey: Survey
  readonly #report: ImportReport
  #table: Table | undefined
  #ledger: Ledger
  #held: ListedFile[]
  /** Written, and not committed. */
  #pending: WrittenGroup[] = []

  constructor(ports: Ports, request: ImportRequest, survey: Survey, report: ImportReport) {
    this.#ports = ports
    this.#request = request
    this.#survey = survey
    this.#report = report
    this.#table = survey.table
    this.#ledger = survey.ledger
    this.#held = survey.held
  }

  /** Enters the files that the table holds already in the ledger, which still knows them once they are compacted. */
  async recordHeld(): Promise<ImportReport> {
    if (this.#table) await this.#commit(this.#table, () => ({}))
    return this.#report
  }

  async run(work: Work): Promise<ImportReport> {
    try {
      // A catalog that gives out the access to a table's files has to know the table first.
      const mustExist = this.#survey.location === undefined || this.#ports.catalog.openFiles !== undefined
      const plan = !this.#table && mustExist ? work.planFor((await this.#ensureTable(work)).metadata) : work.plan
      await this.#runWaves({ ...work, plan })
      return this.#report
    } catch (error) {
      const { filesImported } = this.#report
      if (error instanceof FileError) {
        error.message +=
          filesImported > 0
            ? `. Nothing of it was committed; ${plural(filesImported, 'earlier file')} had been, and the next run goes on from there`
            : '. Nothing was committed'
      }
      throw error
    } finally {
      await this.#discardPending()
    }
  }

  /** A new table is created only once its first files are written, so that a wrong schema leaves nothing behind. */
  async #runWaves(work: Work): Promise<void> {
    const { clock } = this.#ports
    const { reader, plan, onProgress } = work
    const inPlace = this.#report.inPlace
    let committedMs = clock.now()
    for (const wave of plan.waves) {
      await this.#writeWave({ ports: this.#ports, reader, inPlace, onProgress, ...plan }, wave)
      const isDue =
        wave === plan.waves.at(-1) ||
        clock.now() - committedMs >= COMMIT.everyMs ||
        sumOf(this.#pending, ({ outputs }) => outputs.length) >= COMMIT.outputs
      if (!isDue || this.#pending.every(({ sources }) => sources.length === 0)) continue
      const isDrafted = !this.#table
      const table = await this.#ensureTable(work)
      if (isDrafted && !suits(plan.metadata, table.metadata)) {
        await this.#discardPending()
        return this.#runWaves({ ...work, plan: work.planFor(table.metadata) })
      }
      if (!(await this.#commit(table, (metadata) => (inPlace ? nameMappingFor(metadata, plan.target) : {})))) return
      committedMs = clock.now()
    }
  }

  /** After a failure it waits for the groups that have begun, and throws the error of the first in order. */
  async #writeWave(context: WriteContext, wave: ImportGroup[]): Promise<void> {
    const errors = new Map<number, unknown>()
    const write = async (group: ImportGroup, index: number): Promise<WrittenGroup[]> => {
      if (errors.size > 0) return []
      try {
        return [await writeGroup(context, group)]
      } catch (error) {
        errors.set(index, error)
        return []
      }
    }
    const written = (await pMap(wave, write, { concurrency: GROUPS_AT_ONCE })).flat()
    this.#pending.push(...written)
    if (errors.size > 0) throw errors.get(Math.min(...errors.keys()))
    for (const { location } of written.flatMap(({ unsteady }) => unsteady))
      this.#report.leftAlone.push({ subject: location, reason: UNSTEADY })
  }

  async #ensureTable({ definition }: Work): Promise<Table> {
    if (this.#table) return this.#table
    const { table: name, location, source } = this.#request
    // A catalog that names a folder after its table could choose a source that has this name.
    const isNamesake = source.toLowerCase().split('/').includes(name.toLowerCase().replace(/^.*\./, ''))
    const checkFolder = isNamesake ? (folder: string) => checkApart(this.#ports, this.#request, [folder]) : undefined
    this.#ports.signal?.throwIfAborted()
    const made = definition && (await createTable(this.#ports, name, { ...definition, location, checkFolder }))
    this.#report.createsTable = made === 'created'
    const table = await loadTable(this.#ports.catalog, name)
    checkApart(this.#ports, this.#request, foldersOf(table.metadata))
    await checkChangeable(this.#ports, table)
    this.#table = table
    return table
  }

  /** Returns whether it landed. */
  async #commit(table: Table, otherProperties: (metadata: TableMetadata) => Record<string, string>): Promise<boolean> {
    const report = this.#report
    const sources = this.#pending.flatMap((group) => group.sources)
    const outputs = this.#pending.flatMap((group) => group.outputs)
    const { source, ledgerFolder } = this.#request
    const withFolder = report.inPlace ? withAdoptedFolder : withSourceFolder
    // Files that are copied one by one would each leave an entry for good.
    const isRecorded = report.inPlace || !this.#survey.listing.isOneFile
    const result = await commitImport(this.#ports, table, this.#ledger, {
      sources: [...this.#held, ...sources],
      outputs,
      propertiesFor: (metadata) => ({
        ...(isRecorded && withFolder(metadata.properties, source)),
        ...(ledgerFolder && { [LEDGER_FOLDER]: ledgerFolder }),
        ...otherProperties(metadata),
      }),
    })
    report.warnings.push(...result.warnings)
    const isRaced = result.kind === 'declined'
    const reason = 'another import has added some of the same files'
    Object.assign(report, isRaced ? { outcome: 'conflict', reason } : outcomeOf(result))
    if (isRaced || result.kind === 'lost') return false
    // From here the outputs may be the table's.
    this.#pending = []
    if (result.kind === 'unknown') return false

    this.#ledger = result.ledger
    this.#held = []
    report.snapshotIds.push(String(result.snapshotId))
    report.filesImported += sources.length
    report.bytesImported += bytesIn(sources)
    report.filesAdded += outputs.length
    report.bytesAdded += bytesIn(outputs)
    report.rowsAdded += sumOf(outputs, ({ recordCount }) => recordCount)
    return true
  }

  async #discardPending(): Promise<void> {
    // An adopted file is the source's own.
    const written = this.#report.inPlace ? [] : this.#pending.flatMap(({ outputs }) => outputs.map(({ path }) => path))
    this.#pending = []
    this.#report.warnings.push(...(await discard(this.#ports.store, written)))
  }
}
