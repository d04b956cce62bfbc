import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { afterAll } from 'vitest'
import { RowSet } from '../../../../shared/base/row-set.ts'
import { fileInput } from '../../../../shared/data/formats.ts'
import { mergeParquet } from '../../../../shared/parquet/merge.ts'
import type { MergeInput, MergeRequest, Sink, WriteSettings } from '../../../../shared/parquet/merge-types.ts'
import { storedFile } from '../../../../shared/parquet/outputs.ts'
import { FileBytes, openParquet } from '../../../../shared/parquet/read/input-file.ts'
import { openRowGroup } from '../../../../shared/parquet/read/row-group-reader.ts'
import type { SchemaNode } from '../../../../shared/parquet/schema.ts'
import type { RowSlice } from '../../../../shared/parquet/slices.ts'
import { startOf } from '../../../../shared/parquet/values.ts'
import { MemoryStore } from '../../../support/memory-store.ts'
import { type Entry, int, type Row } from './model.ts'
import { type Layout, writeParquet } from './naive-writer.ts'

export const TRUSTED = { statistics: 'right', createdBy: 'parquet-mr version 1.15.2 (build abc)' } as const
export const DICTIONARY = { encodingOf: () => ({ dictionaryPages: Infinity, encoding: 0 }) }

/** An id and a label, for tests that need only some table. */
export const EVENTS: SchemaNode[] = [
  { name: 'id', fieldId: 1, repetition: 'REQUIRED', physicalType: 'INT64' },
  { name: 'label', fieldId: 2, repetition: 'OPTIONAL', physicalType: 'BYTE_ARRAY', logicalType: { type: 'STRING' } },
]

export function events(from: number, count: number): Row[] {
  return Array.from({ length: count }, (_, i) => ({
    1: int(from + i, 8),
    2: i % 9 === 8 ? null : Buffer.from(`label ${(from + i) % 7}`),
  }))
}

export const SETTINGS: WriteSettings = {
  codec: 'UNCOMPRESSED',
  rowGroupBytes: 2 ** 27,
  pageBytes: 2 ** 20,
  pageRowLimit: 20_000,
  pageVersion: 1,
  dictionaryBytes: 2 ** 21,
  createdBy: 'firn version 0.0.0',
  keyValueMetadata: {},
}

export const dropping = (rows: number, isDropped: (row: number) => boolean) => async () => {
  const set = new RowSet(rows)
  for (let row = 0; row < rows; row++) if (isDropped(row)) set.add(row)
  return set
}

const contentOf = (values, index: number) =>
  Buffer.from(values.bytes.subarray(startOf(values, index) + (values.width ? 0 : 4), startOf(values, index + 1)))

/** By column. The slices are looked at only once all have been read. */
export async function cellsOf(reading: AsyncIterable<RowSlice>): Promise<(Buffer | null)[][]> {
  const slices: RowSlice[] = []
  for await (const slice of reading) slices.push(slice)
  return (slices[0]?.columns ?? []).map((_, i) =>
    slices.flatMap(({ columns }) =>
      Array.from(columns[i].picks, (pick) => (pick < 0 ? null : contentOf(columns[i].values, pick))),
    ),
  )
}

export type MergeOptions = Partial<
  WriteSettings & Pick<Sink, 'fileBytes' | 'verify'> & Pick<MergeRequest, 'onProgress'>
>

/** A store, with inputs put into it and merges run on it. */
export class Harness {
  readonly store = new MemoryStore()
  /** Outputs that were begun, and neither closed nor aborted. */
  readonly unfinished = new Set<string>()
  private names = 0

  async put(bytes: Uint8Array, rowCount: number): Promise<MergeInput> {
    const location = `/in/${this.names++}.parquet`
    await this.store.write(location, bytes)
    return fileInput(this.store, { path: location, size: bytes.length, rows: rowCount })
  }

  async write(schema: SchemaNode[], rows: Row[], layout?: Partial<Layout>): Promise<MergeInput> {
    return this.put(await writeParquet(schema, rows, layout), rows.length)
  }

  merge(schema: SchemaNode[], inputs: MergeInput[], { onProgress, ...options }: MergeOptions = {}) {
    return this.toSink((sink) => mergeParquet({ schema, inputs, onProgress }, sink), options)
  }

  /** Runs `write` on a sink into the store, and adds each output's location to the result. */
  async toSink(write, { fileBytes = 2 ** 29, verify = 'sample', ...settings }: MergeOptions) {
    const locations: string[] = []
    const begin = () => {
      const location = `/out/${this.names++}.parquet`
      locations.push(location)
      this.unfinished.add(location)
      const { writer, ...file } = storedFile(this.store, location)
      const ending = (end) => () => end().then(() => this.unfinished.delete(location))
      return { ...file, writer: { ...writer, close: ending(writer.close), abort: ending(writer.abort) } }
    }
    const result = await write({ settings: { ...SETTINGS, ...settings }, fileBytes, verify, begin })
    return { ...result, outputs: result.outputs.map((output, i) => ({ ...output, location: locations[i] })) }
  }

  async outputsLeft(): Promise<string[]> {
    const locations = []
    for await (const { location } of this.store.list('/out')) locations.push(location)
    return locations
  }

  async open(location: string) {
    return openParquet(await FileBytes.open(this.store, location, 0))
  }

  /** Every chunk of a file, by row group and column, with the entries of each page. */
  async chunksOf(location: string) {
    const file = await this.open(location)
    const groups = file.footer.rowGroups.map(async (group) =>
      (await openRowGroup(file, group, file.footer.schema.columns, Infinity)).map((open) => ({
        ...open,
        pages: open.reader
          .pagesIn({ from: 0, to: group.rows })
          .map((page) => ({ ...page, entries: entriesOf(open.reader.decode(page)) })),
      })),
    )
    return Promise.all(groups)
  }
}

function entriesOf({ entries, repetition, definition, maxDefinition, values, indexes }): Entry[] {
  let present = 0
  const next = () => contentOf(values, indexes ? indexes[present++] : present++)
  return Array.from({ length: entries }, (_, i) => {
    const level = definition?.[i] ?? maxDefinition
    return { repetition: repetition?.[i] ?? 0, definition: level, value: level === maxDefinition ? next() : undefined }
  })
}

/** DuckDB, as the independent reader. Call this at the top of a test file. */
export async function startDuckDb() {
  const folder = mkdtempSync(join(tmpdir(), 'firn-parquet-'))
  const instance = await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
  const connection = await instance.connect()
  await connection.run("SET TimeZone = 'UTC'")
  afterAll(() => {
    connection.closeSync()
    instance.closeSync()
    rmSync(folder, { recursive: true })
  })
  let files = 0
  const newPath = () => join(folder, `${files++}.parquet`)
  const query = async (sql: string) => (await connection.runAndReadAll(sql)).getRowsJson()
  return {
    newPath,
    query,
    /** Saves the files, and gives the SQL that reads them. */
    source(contents: Uint8Array[]): string {
      const paths = contents.map((bytes) => {
        const path = newPath()
        writeFileSync(path, bytes)
        return `'${path}'`
      })
      return `read_parquet([${paths}])`
    },
    rows: async (source: string, filter = 'true') =>
      (await query(`SELECT t::VARCHAR FROM ${source} t WHERE ${filter}`)).flat(),
  }
}
