// Which format firn writes a table's data files in.
import { UnsupportedError } from '../base/errors.ts'
import { oneOf } from '../base/quantities.ts'
import { type Properties, property } from './properties.ts'

export type OutputFormat = 'parquet' | 'avro'

export const OUTPUT_FORMAT = { property: 'firn.compaction.output-format', kind: oneOf<OutputFormat>('parquet', 'avro') }

/** Returns the format and the setting that gives it. `chosen` is the policy's, which may come from a flag or the stack. */
export function outputFormatOf(properties: Properties, chosen?: OutputFormat): { name: OutputFormat; setting: string } {
  const own = chosen ?? property(properties, OUTPUT_FORMAT.property, OUTPUT_FORMAT.kind)
  if (own) return { name: own, setting: OUTPUT_FORMAT.property }
  const setting = 'write.format.default'
  const stated = properties.get(setting)?.trim().toLowerCase() ?? 'parquet'
  const name = OUTPUT_FORMAT.kind.parse(stated)
  if (name) return { name, setting }
  throw new UnsupportedError(
    `${setting} is ${stated}, which firn does not write. If every reader of the table reads Parquet, set ${OUTPUT_FORMAT.property}=parquet`,
  )
}
