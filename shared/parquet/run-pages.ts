// Stores runs that are already columns, a page for each. It builds no dictionary, which the output would only build again.
import { secondCore } from '../compression/second-core.ts'
import type { Batch } from './batch.ts'
import type { Column } from './column.ts'
import { statisticsOf } from './statistics.ts'
import { byteLengthOf, pickedValues, type Values } from './values.ts'
import { ChunkPages } from './write/chunk-pages.ts'
import type { OutputChunk } from './write/chunk-writer.ts'
import { layOutDataPage, layOutDictionaryPage, type PageFormat } from './write/page-encoder.ts'
import type { PageMemory } from './write/page-memory.ts'
import { pageStyleOf } from './write/page-style.ts'

/** One row group of a converted file. */
export class RunPages {
  rows = 0
  readonly #format: PageFormat
  readonly #dictionaryBytes: number
  /** A chunk's dictionary is its first run's. After a run with another, its pages are direct. */
  readonly #chunks: { column: Column; pages: ChunkPages; dictionary?: Values; isDirect?: boolean }[]

  /** A dictionary is repeated in each row group, so one that passes its column's share of `groupBytes` is not kept. */
  constructor(columns: readonly Column[], format: PageFormat, groupBytes: number, memory: PageMemory) {
    this.#format = format
    this.#dictionaryBytes = groupBytes / columns.length
    this.#chunks = columns.map((column) => ({ column, pages: new ChunkPages(column, format, memory) }))
  }

  /** Adds the same whole rows to every column. */
  addBatches(columns: readonly (readonly Batch[])[]): void {
    for (const [i, chunk] of this.#chunks.entries()) {
      const { column, pages } = chunk
      for (const batch of columns[i]) {
        const { values, indexes } = batch
        const mayKeep = indexes && values.count > 0 && byteLengthOf(values) <= this.#dictionaryBytes
        if (mayKeep && pages.isEmpty) chunk.dictionary = values
        chunk.isDirect ||= values !== chunk.dictionary
        const page =
          indexes && chunk.isDirect ? { ...batch, values: pickedValues(values, indexes), indexes: undefined } : batch
        const statistics = statisticsOf(page, column)
        pages.addRaw(layOutDataPage(page, column, pageStyleOf(column, this.#format.settings)), page.rows, statistics)
        if (i === 0) this.rows += page.rows
      }
    }
  }

  finish(): OutputChunk[] {
    const chunks = this.#chunks.map(({ column, pages, dictionary }) => ({
      column,
      dictionary:
        dictionary && pages.store(layOutDictionaryPage(dictionary, pageStyleOf(column, this.#format.settings))),
      pages: pages.dataPages,
      statistics: pages.statistics,
    }))
    secondCore.drain()
    return chunks
  }
}
