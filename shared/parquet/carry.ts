// Takes rows of one input chunk into an output chunk, each page by the cheapest way that is right.
import { FormatError } from './bytes.ts'
import { type ColumnPlan, convertBatch, isVerbatim } from './column-plan.ts'
import { isDictionaryEncoding } from './format/constants.ts'
import type { Codec, PageCounts } from './merge-types.ts'
import type { DataPage } from './read/chunk-reader.ts'
import type { OpenChunk } from './read/row-group-reader.ts'
import { keepsWhole, keptRows, type RowRange } from './read/row-range.ts'
import { statedStatistics, type TrustedChunk } from './read/stated-statistics.ts'
import { statisticsOf } from './statistics.ts'
import type { ChunkWriter } from './write/chunk-writer.ts'

export interface InputChunk {
  open: OpenChunk
  plan: ColumnPlan
  /** Absent where the file's statistics cannot be believed. */
  trusted: TrustedChunk | undefined
}

/** For fewer values, working out the statistics is quicker than reading them. */
const MIN_STATED_ENTRIES = 500

/** Returns whether every page was spliced. */
export function carryRows(
  input: InputChunk,
  range: RowRange,
  writer: ChunkWriter,
  codec: Codec,
  counts: PageCounts,
): boolean {
  const { open, plan, trusted } = input
  const { reader } = open
  // Two framings go by the name LZ4, and not every reader takes both.
  const maySplice = isVerbatim(plan) && open.codec === codec && codec !== 'LZ4'
  const isWhole = range.from === 0 && range.to === reader.source.rows
  const isAdmitted = (page: DataPage): boolean => {
    if (!isDictionaryEncoding(page.header.encoding)) return writer.admitsDirect(() => reader.decode(page))
    return writer.usesDictionary && writer.admitsIndexes(reader.dictionary(), isWhole ? open.chunk : undefined)
  }

  let allSpliced = true
  let nulls = 0
  for (const page of reader.pagesIn(range)) {
    if (maySplice && keepsWhole(range, page) && writer.suits(page) && isAdmitted(page)) {
      const statistics =
        (trusted && statedStatistics(trusted, page, isWhole)) ?? statisticsOf(reader.decode(page), plan.target)
      reader.check(page)
      writer.splice(page, statistics)
      nulls += statistics.nulls
      counts.spliced++
      continue
    }
    const batch = convertBatch(plan, keptRows(range, page, reader.decode(page)))
    const isWorthAsking = trusted && isVerbatim(plan) && keepsWhole(range, page) && batch.entries >= MIN_STATED_ENTRIES
    const stated = isWorthAsking ? statedStatistics(trusted, page, isWhole) : undefined
    writer.append(batch, stated?.nulls === batch.entries - batch.present ? stated : undefined)
    nulls += batch.entries - batch.present
    allSpliced = false
    // A page that two ranges share counts once, with the range that ends it.
    if (page.firstRow + page.rows > range.to) continue
    if (batch.indexes && writer.usesDictionary && isVerbatim(plan)) counts.remapped++
    else counts.recoded++
  }
  const statedNulls = isWhole ? (trusted?.chunk.statistics?.nullCount ?? -1) : -1
  if (statedNulls >= 0 && statedNulls !== nulls)
    throw new FormatError(`it has ${nulls} nulls, and the footer says ${statedNulls}`)
  return allSpliced
}
