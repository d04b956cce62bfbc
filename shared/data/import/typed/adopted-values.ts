// Compares the values of a file that is to stay in place with those that a copy would have, wherever they could differ.
import { UnsupportedError } from '../../../base/errors.ts'
import { columnsOf } from '../../../iceberg/schema.ts'
import type { Batch } from '../../../parquet/batch.ts'
import { fileSchemaOf, nameOf } from '../../../parquet/column.ts'
import { matchProjected } from '../../../parquet/column-match.ts'
import { type ColumnPlan, Planner } from '../../../parquet/column-plan.ts'
import { STEP, stepsOf } from '../../../parquet/decode-input.ts'
import { outputBatches, type PlannedInput } from '../../../parquet/input.ts'
import { PAGE_MEMORY_BYTES } from '../../../parquet/limits.ts'
import { openParquet, type ParquetFile } from '../../../parquet/read/input-file.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import { standardLayout } from '../../../parquet/standard-layout.ts'
import { combineStatistics, NO_STATISTICS, type Statistics, statisticsOf } from '../../../parquet/statistics.ts'
import { Digest } from '../../../parquet/verify.ts'
import { parquetSchema } from '../../parquet-layout.ts'
import type { ReadOptions, SourceFile, Target } from '../source-reader.ts'
import { calendarsOf } from './calendars.ts'
import type { Outline, TypedFormat } from './format.ts'
import { projectionOf, withTableIds } from './projection.ts'
import { sourceInputs } from './source-inputs.ts'

interface Source {
  format: TypedFormat
  options: ReadOptions
  file: SourceFile
  target: Target
}

type FieldId = number | undefined

/** Returns the file's fields under the ids that their names give, and the leaves whose values a copy would check or change. */
export function matchAsCopy(source: Source, outline: Outline): { matched: SchemaNode[]; ids: Set<FieldId> } {
  const { format, options, file, target } = source
  const clock = { ...calendarsOf(outline.keyValues?.() ?? new Map()), timeZone: options.timeZone }
  const matched = withTableIds(standardLayout(outline.fields), { target, given: new Set(), warn: options.warn })
  const [wanted, offered] = [parquetSchema(target.fields), outline.fields].map(fileSchemaOf)
  const ids = new Set<FieldId>()
  for (const { target: leaf, conversion } of matchProjected(wanted, offered, projectionOf(matched, target, clock))) {
    const { fieldId = Number.NaN, logicalType } = leaf.node
    // ORC's reader moves old dates by itself.
    const isMoved = format.name === 'orc' && (logicalType?.type === 'DATE' || logicalType?.type === 'TIMESTAMP')
    if (conversion && (conversion.mayRefuse || isMoved || file.folderValues.has(fieldId))) ids.add(fieldId)
  }
  return { matched, ids }
}

/** Decodes the planned columns. `onBatch` is told the place of each one's plan. */
async function digestsOf(input: PlannedInput, onBatch?: (place: number, batch: Batch) => void): Promise<Digest[]> {
  const digests = input.plans.map(() => new Digest())
  if (digests.length === 0) return []
  for await (const { chunks, range } of stepsOf(input, STEP)) {
    for (const [place, chunk] of chunks.entries()) {
      for (const batch of outputBatches(chunk, range)) {
        digests[place].add([batch])
        onBatch?.(place, batch)
      }
    }
  }
  return digests
}

/** Reads the columns of these plans as a copy would. `opened` is the file, if it is Parquet. */
export async function copiedDigests(
  source: Source,
  plans: ColumnPlan[],
  opened?: ParquetFile,
): Promise<Map<FieldId, Digest>> {
  const { format, options, file, target } = source
  const wanted = new Set(plans.map((plan) => plan.target.node.fieldId))
  const fields = target.fields.filter((field) => columnsOf([field]).some(({ id }) => wanted.has(id)))
  if (fields.length === 0) return new Map()
  const input = sourceInputs(format, { ...options, warn() {} })(file, { ...target, fields, leavesOutOthers: true })
  const parquet = opened ?? (await openParquet(await input.open(), PAGE_MEMORY_BYTES))
  const planned = new Planner(fileSchemaOf(parquetSchema(fields))).plan(parquet.footer, input)
  const some = planned.filter((plan) => wanted.has(plan.target.node.fieldId))
  const digests = await digestsOf({ file: parquet, plans: some })
  return new Map(some.map((plan, i) => [plan.target.node.fieldId, digests[i]]))
}

/** Reads the planned columns as the table would, and throws if one is not as `copied`. Returns their exact statistics. */
export async function checkValues(
  input: PlannedInput,
  copied: ReadonlyMap<FieldId, Digest>,
  { folderValues }: SourceFile,
): Promise<Map<ColumnPlan, Statistics>> {
  const exact = new Map<ColumnPlan, Statistics>()
  const digests = await digestsOf(input, (place, batch) => {
    const plan = input.plans[place]
    const parts = [exact.get(plan) ?? NO_STATISTICS, statisticsOf(batch, plan.target)]
    exact.set(plan, combineStatistics(plan.target.order, parts))
  })
  for (const [place, { target }] of input.plans.entries()) {
    const [id, name] = [target.node.fieldId ?? Number.NaN, nameOf(target)]
    if (copied.get(id)?.equals(digests[place]) !== false) continue
    if (folderValues.has(id)) throw new UnsupportedError(`its column ${name} has other values than its folder gives`)
    const isText = target.node.physicalType === 'BYTE_ARRAY'
    const change = isText ? 'pad it as a char' : 'move its values to their calendar or zone'
    throw new UnsupportedError(`readers would take column ${name} as it is stored, and not ${change}`)
  }
  return exact
}
