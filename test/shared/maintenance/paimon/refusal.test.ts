import { expect, test } from 'vitest'
import { maintainTable } from '../../../../shared/maintenance/maintain.ts'
import { refusingPaimon } from '../../../../shared/maintenance/paimon/refusal.ts'
import { locationsIn, memoryPorts } from '../../../support/ports.ts'
import { TestTable } from '../../../support/test-table.ts'
import { testTable } from './support.ts'

test.each([false, true])(
  'Iceberg metadata in a Paimon table is not maintained (changesOnly: %s)',
  async (changesOnly) => {
    const ports = memoryPorts()
    const { store } = ports
    const maintain = (table) =>
      maintainTable({ ...ports, catalog: refusingPaimon(ports.catalog, store, { changesOnly }) }, { table })
    const [paimon, iceberg] = ['s3://lake/db.db/t', 's3://lake/db/t']
    for (const location of [paimon, iceberg]) await (await TestTable.create({ ports, location })).appendMany(5)
    await testTable({}, { location: paimon, store })

    const before = await locationsIn(store, paimon)
    expect(JSON.stringify(await maintain(paimon))).toContain('is a Paimon table')
    expect(await locationsIn(store, paimon)).toEqual(before)
    expect((await maintain(iceberg)).compaction.outcome).toBe('committed')
  },
)
