import { NO_BYTES } from '../../base/bytes.ts'
import { secondCore } from '../../compression/second-core.ts'
import type { Column } from '../column.ts'
import { encodePageHeader, type PageHeader } from '../format/page-header.ts'
import type { Page } from '../read/page-decoder.ts'
import { combineStatistics, NO_STATISTICS, type Statistics } from '../statistics.ts'
import { withoutLongBounds } from './column-index.ts'
import { LevelTrial } from './level-trial.ts'
import { compressPage, type PageFormat, type RawPage, type SealedPage, seal } from './page-encoder.ts'
import type { PageMemory } from './page-memory.ts'

/** A page of an output chunk. It has no bytes while it is being compressed. */
export interface OutputPage extends Page {
  /** The encoded header and the body. */
  bytes: Uint8Array
}

export interface OutputDataPage extends OutputPage {
  firstRow: number
  rows: number
  /** For the column index: long bounds are shortened or left out. */
  statistics: Statistics
}

/** The pages of one output chunk: compressed here or on the second core, and kept until the row group ends. */
export class ChunkPages {
  readonly dataPages: OutputDataPage[] = []
  /** A page that is being compressed counts for the most that it can come to. */
  bytes = 0
  statistics = NO_STATISTICS
  private readonly column: Column
  private readonly format: PageFormat
  private readonly memory: PageMemory
  private readonly levelTrial: LevelTrial
  private rows = 0

  constructor(column: Column, format: PageFormat, memory: PageMemory) {
    this.column = column
    this.format = format
    this.memory = memory
    this.levelTrial = new LevelTrial(format)
  }

  get isEmpty(): boolean {
    return this.dataPages.length === 0
  }

  addSealed(sealed: SealedPage, rows: number, statistics: Statistics): void {
    this.fill(this.addDataPage(sealed.header, rows, statistics), sealed)
  }

  addRaw(raw: RawPage, rows: number, statistics: Statistics): void {
    this.compressInto(this.addDataPage(raw.header, rows, statistics), raw)
  }

  /** Stores the dictionary page, which is not among the data pages. */
  store(raw: RawPage): OutputPage {
    const page = { header: raw.header, body: NO_BYTES, bytes: NO_BYTES }
    this.compressInto(page, raw)
    return page
  }

  private addDataPage(header: PageHeader, rows: number, statistics: Statistics): OutputDataPage {
    header.rows = rows
    header.nulls = statistics.nulls
    header.statistics = undefined
    this.statistics = combineStatistics(this.column.order, [this.statistics, statistics])
    const indexed = withoutLongBounds(statistics, this.column)
    const page = { header, body: NO_BYTES, bytes: NO_BYTES, firstRow: this.rows, rows, statistics: indexed }
    this.dataPages.push(page)
    this.rows += rows
    return page
  }

  private compressInto(page: OutputPage, raw: RawPage): void {
    const { compressor } = this.format
    const level = this.levelTrial.levelFor(raw.content, raw.header.encoding)
    const call = raw.header.isCompressed && compressor.zlibCall?.(level)
    if (!call) {
      this.fill(page, compressPage(raw, compressor, level))
      return
    }
    const levels = raw.levels.slice()
    const mostBytes = raw.header.uncompressedBytes * 1.125
    this.bytes += mostBytes
    secondCore.compress(raw.content, {
      call,
      compressHere: (bytes) => compressor.compressBriefly(bytes, level),
      onCompressed: (compressed) => {
        this.bytes -= mostBytes
        this.fill(page, seal(page.header, [levels, compressed]))
      },
    })
  }

  private fill(page: OutputPage, { header, parts }: SealedPage): void {
    const headerBytes = encodePageHeader(header)
    page.bytes = this.memory.keep([headerBytes, ...parts], headerBytes.length + header.compressedBytes)
    page.body = page.bytes.subarray(headerBytes.length)
    this.bytes += page.bytes.length
  }
}
