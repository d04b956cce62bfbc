import { isDamage } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { noteDamage } from '../markers/damage.ts'
import { definitionOf } from './plan-context.ts'
import type { CompactionJob, InputFile } from './types.ts'

/** Where `error` blames one of these live files, tells later runs, so that they keep the table's history. */
export async function noteIfDamaged(
  store: ObjectStore,
  job: CompactionJob,
  files: Pick<InputFile, 'path' | 'size' | 'rows' | 'isAvro'>[],
  error: unknown,
): Promise<void> {
  if (!isDamage(error)) return
  const file = files.find(({ path }) => path === error.location)
  const { metadataLocation } = job
  if (file && metadataLocation)
    await noteDamage(store, { metadataLocation, tableUuid: definitionOf(job).uuid }, error, file)
}
