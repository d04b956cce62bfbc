import { isDamage } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { RecordedFile } from '../../data/recorded-file.ts'
import { markDamaged } from '../markers/damage.ts'
import { definitionOf } from './plan-context.ts'
import type { PlanContext } from './types.ts'

/** Writes a damage marker if `error` blames one of these live files, so that expiry keeps the table's history. */
export async function markIfDamaged(
  store: ObjectStore,
  planContext: PlanContext,
  files: RecordedFile[],
  error: unknown,
): Promise<void> {
  if (!isDamage(error)) return
  const file = files.find(({ path }) => path === error.location)
  const { metadataLocation } = planContext
  if (file && metadataLocation)
    await markDamaged(store, { metadataLocation, tableUuid: definitionOf(planContext).uuid }, error, file)
}
