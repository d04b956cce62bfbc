// Checks what some columns of a file really hold: whether there are nulls, and the least and greatest value.

import { bufferSize } from '../base/buffers.ts'
import { type Column, columnsOf, fileSchemaOf } from './column.ts'
import { Planner } from './column-plan.ts'
import { blame, openInput, planInput } from './input.ts'
import type { FileInput } from './merge-types.ts'
import { type ParquetFile, SMALL_FILE_BYTES } from './read/input-file.ts'
import { boundsOf } from './read/stated-statistics.ts'
import { readSlices } from './read-columns.ts'
import type { SchemaNode } from './schema.ts'
import type { ColumnSlice } from './slices.ts'
import { type Statistics, statisticsOf } from './statistics.ts'

/** Tests the statistics of some rows of one leaf. */
type Fits = (column: Column, part: Statistics) => boolean

function footerFits(file: ParquetFile, input: FileInput, fields: SchemaNode[], fits: Fits): boolean {
  const { plans } = planInput(file, input, new Planner(fileSchemaOf(fields)))
  return plans.every(({ source, target, conversion }) =>
    file.footer.rowGroups.every(({ rows, chunks }) => {
      const stated = source && conversion?.keepsBytes ? chunks[source.index].statistics : undefined
      const [nulls, bounds] = [stated?.nullCount, boundsOf(stated, target)]
      return (
        nulls !== undefined && (bounds || nulls === rows) && fits(target, { entries: rows, nulls, nans: 0, bounds })
      )
    }),
  )
}

function statisticsOfSlice({ values, picks }: ColumnSlice, column: Column): Statistics {
  const indexes = picks.filter((pick) => pick >= 0)
  return statisticsOf({ entries: picks.length, present: indexes.length, values, indexes }, column)
}

/** Tells whether all rows of these columns pass `fits`. A large file's footer can say yes, but only values can say no. */
export async function columnsFit(input: FileInput, fields: SchemaNode[], fits: Fits): Promise<boolean> {
  const { location, size } = input
  const leaves = columnsOf(fields)
  try {
    const file = await openInput(await input.open(undefined, fields), input)
    if (size > bufferSize(SMALL_FILE_BYTES) && footerFits(file, input, fields, fits)) return true
    for await (const { columns } of readSlices(file, input, fields)) {
      if (!leaves.every((leaf, i) => fits(leaf, statisticsOfSlice(columns[i], leaf)))) return false
    }
    return true
  } catch (cause) {
    throw blame(location, cause)
  }
}
