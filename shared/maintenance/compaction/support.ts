// Finds what compaction cannot preserve, so that it is left alone with a reason.

import { PropertyError, UnsupportedError } from '../../base/errors.ts'
import { columnSettings } from '../../data/column-settings.ts'
import { columnSources } from '../../data/column-sources.ts'
import { keyProblem } from '../../data/deletes/key-columns.ts'
import { FORMAT_NAMES, isKnownFormat, outputFormat } from '../../data/formats.ts'
import { parquetSchema } from '../../data/parquet-layout.ts'
import { writeSettings } from '../../data/parquet-settings.ts'
import { commitSettings } from '../../iceberg/commit/commit-loop.ts'
import type { DeleteIndex, DeleteTarget } from '../../iceberg/deletes/delete-index.ts'
import { ENCRYPTED, isEncrypted } from '../../iceberg/encryption.ts'
import { checkDataFolder } from '../../iceberg/locations.ts'
import { Content, type ContentFile, isDeletionVector } from '../../iceberg/manifest/types.ts'
import { manifestTargetSize } from '../../iceberg/manifest/writer.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { metricsModes } from '../../iceberg/metrics.ts'
import type { CompactionPolicy } from '../../policy/compaction.ts'

const UNCHECKED = 'and the independent check reads only Parquet'

function checkOutputs(metadata: TableMetadata, policy: CompactionPolicy, warnings: string[]): void {
  const { properties } = metadata
  if (isEncrypted(metadata)) throw new UnsupportedError(ENCRYPTED)
  checkDataFolder(metadata)
  const schema = parquetSchema(metadata.schema.fields)
  const format = outputFormat(properties, policy.outputFormat)
  if (policy.verify === 'independent' && format.name !== 'parquet')
    throw new UnsupportedError(`${format.setting} is ${format.name}, ${UNCHECKED}`)
  format.checkOutput?.(properties, schema)
  columnSources(metadata)
  if (format.name === 'parquet') {
    writeSettings(properties, {}, 'ZSTD', warnings)
    columnSettings(metadata, warnings)
    metricsModes(metadata, warnings)
  }
  manifestTargetSize(metadata, warnings)
  commitSettings(metadata, warnings)
}

/**
 * Throws `UnsupportedError` for a table to leave alone, before any work is done, and returns a warning for each property
 * that has no effect. A bad property is an error only if compaction `isAskedFor`, so that it stops nothing else.
 */
export function checkTable(metadata: TableMetadata, policy: CompactionPolicy, isAskedFor: boolean): string[] {
  const warnings: string[] = []
  try {
    checkOutputs(metadata, policy, warnings)
    return warnings
  } catch (cause) {
    throw cause instanceof PropertyError && !isAskedFor ? new UnsupportedError(cause.message, { cause }) : cause
  }
}

/** Says why firn cannot read a file, in words that follow "it is". */
export function whyUnreadable(file: ContentFile, { verify }: CompactionPolicy): string | undefined {
  if (file.keyMetadata) return 'encrypted'
  if (isDeletionVector(file)) return undefined
  if (!isKnownFormat(file.format)) return `${file.format.toUpperCase()}, and firn reads only ${FORMAT_NAMES}`
  const name = verify === 'independent' ? file.format.toUpperCase() : undefined
  return name && name !== 'PARQUET' ? `${name}, ${UNCHECKED}` : undefined
}

/** Says why a delete file keeps the data files that it applies to from being rewritten. */
function whyNotApplied(metadata: TableMetadata, file: ContentFile, policy: CompactionPolicy): string | undefined {
  if (whyUnreadable(file, policy)) return `a delete file that applies to it is ${whyUnreadable(file, policy)}`
  return file.content === Content.equalityDeletes ? keyProblem(metadata, file.equalityIds) : undefined
}

/** Returns a function that says why a data file cannot be rewritten. It has a target unless there are no deletes. */
export function obstaclesUnder(
  metadata: TableMetadata,
  index: DeleteIndex,
  policy: CompactionPolicy,
): (data: ContentFile, target: DeleteTarget | undefined) => string | undefined {
  const unusable = index.subset(index.entries.filter(({ file }) => whyNotApplied(metadata, file, policy)))
  return (data, target) => {
    if (whyUnreadable(data, policy)) return `it is ${whyUnreadable(data, policy)}`
    if (!target) return undefined
    if (index.vectorsOf(target).length > 1) return 'it has more than one deletion vector'
    const first = unusable.firstFor(target)
    return first && whyNotApplied(metadata, first.file, policy)
  }
}
