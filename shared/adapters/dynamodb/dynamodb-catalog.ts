import type { Lock } from '../../base/lock.ts'
import type { Ports } from '../../base/ports.ts'
import { failedSwap } from '../aws/swap.ts'
import { folderBelow } from '../new-table.ts'
import { PointerCatalog } from '../pointers/pointer-catalog.ts'
import type { Pointer, Pointers, Swap } from '../pointers/pointers.ts'
import { splitName } from '../table-name.ts'
import { CatalogItems } from './catalog-items.ts'
import { dynamoDbError, isConditionFailure, type TableOptions } from './table.ts'

export interface DynamoDbCatalogOptions extends TableOptions {
  /** Serializes firn's own commits. Safety does not depend on it, since the swap is conditional. */
  lock?: Lock
  /** Holds the new tables of a namespace that has no location. */
  warehouse?: string
}

/** A catalog that is interchangeable with Iceberg's `DynamoDbCatalog`. */
export class DynamoDbCatalog extends PointerCatalog<Pointer> {
  constructor(options: DynamoDbCatalogOptions, ports: Omit<Ports, 'catalog'>) {
    super(pointersIn(new CatalogItems(options, ports), options), ports)
  }
}

function pointersIn(items: CatalogItems, { lock, warehouse }: DynamoDbCatalogOptions): Pointers<Pointer> {
  async function swap(name: string, from: Pointer, location: string): Promise<Swap> {
    try {
      await items.swap(name, from, location)
      return { kind: 'swapped' }
    } catch (cause) {
      const error = dynamoDbError(items.table, 'UpdateItem', cause)
      return isConditionFailure(cause) ? { kind: 'stale', error } : failedSwap(cause, error)
    }
  }

  return {
    description: `the DynamoDB catalog ${items.table}`,
    checksConditions: true,
    list: () => items.list(),
    pointerOf: (name) => items.pointerOf(name),
    assertWritable: async () => lock?.assertUsable(),
    async defaultLocation(name) {
      const { namespace, table } = splitName(name)
      const location = await items.namespaceLocation(name)
      if (location) return folderBelow(location, table)
      return warehouse && folderBelow(warehouse, `${namespace.join('.')}.db`, table)
    },
    add: (name, { metadataLocation }) => items.add(name, metadataLocation),
    remove: (name) => items.remove(name),
    async takeTurn(name) {
      const lease = await lock?.acquire([name])
      return { swap: (from, location) => swap(name, from, location), end: async () => lease?.release() }
    },
  }
}
