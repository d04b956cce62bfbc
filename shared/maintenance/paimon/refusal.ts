import type { Catalog } from '../../base/catalog.ts'
import { UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { overriding } from '../../base/overriding.ts'
import { isPaimonTable } from '../../paimon/table.ts'

/**
 * Wraps a path-based catalog to refuse Paimon tables. Paimon can keep Iceberg metadata in its table's folder, and a job
 * that trusted it would delete files that Paimon needs. With `changesOnly`, loading a table costs no extra request.
 */
export function refusingPaimon(catalog: Catalog, store: ObjectStore, { changesOnly = false } = {}): Catalog {
  const checks = new Map<string, Promise<boolean>>()
  const guarded =
    <A extends unknown[], R>(call: (table: string, ...args: A) => Promise<R>) =>
    async (table: string, ...args: A): Promise<R> => {
      const check = checks.get(table) ?? isPaimonTable(store, table)
      checks.set(table, check)
      const isPaimon = await check.catch((error) => {
        checks.delete(table)
        throw error
      })
      if (!isPaimon) return call.call(catalog, table, ...args)
      throw new UnsupportedError(
        `${table} is a Paimon table, whose own writers compact it and expire its snapshots; on it firn has only tag, rollback, inspect, and maintain or watch for automatic tags`,
      )
    }
  return overriding(catalog, {
    ...(!changesOnly && { currentLocation: guarded(catalog.currentLocation), load: guarded(catalog.load) }),
    assertWritable: guarded(catalog.assertWritable),
    commit: guarded(catalog.commit),
    register: guarded(catalog.register),
  })
}
