// Random nested tables in random page layouts, sorted in memory and through the disk, against the engine's model.
import { expect, onTestFinished, test, vi } from 'vitest'
import { diskSpill } from '../../../../shared/adapters/files/disk-spill.ts'
import { kernels } from '../../../../shared/parquet/kernels/kernels.ts'
import { encodePart, joinParts } from '../../../../shared/parquet/sort/keys.ts'
import { sortParquet } from '../../../../shared/parquet/sort/sort.ts'
import { dropping, Harness } from '../../parquet/support/harness.ts'
import { checkAgainstModel, randomLayout, randomSettings, SEEDS } from '../../parquet/support/merge-checks.ts'
import { int, randomTable, seeded } from '../../parquet/support/model.ts'

const [SECTION, RANK] = [9001, 9002]
const KEYS = [SECTION, RANK].map((fieldId) => ({
  name: `k${fieldId}`,
  fieldId,
  repetition: 'REQUIRED',
  physicalType: 'INT32',
}))
const ASCENDING = { descending: false, nullsFirst: true }
const order = {
  fieldIds: [SECTION, RANK],
  keysOf: ({ rows, columns }) =>
    joinParts(
      columns.map((column) => encodePart(column, 'signed', ASCENDING)),
      1,
      rows,
    ),
}
const numberIn = (row, id) => row[id].readInt32LE()

test.each(Array.from({ length: Math.ceil(SEEDS / 4) }, (_, seed) => seed))('random table %d', async (seed) => {
  const rng = seeded(seed)
  const bench = new Harness()
  const table = randomTable(rng)
  const schema = [...table.schema, ...KEYS]
  const options = randomSettings(rng)
  const { verify } = options
  const live = []
  const inputs = []
  for (let file = 0, next = 0; file < 3; file++) {
    const rows = table.randomRows(table.schema, file === 0 ? 150 : rng.pick([0, 1, 120])).map((row) => ({
      ...row,
      [SECTION]: int(rng.below(3), 4),
      [RANK]: int((next++ * 389) % 1009, 4),
    }))
    const share = rng.pick([0, 0.3])
    const isDropped = rows.map(() => rng.chance(share))
    live.push(...rows.filter((_, i) => !isDropped[i]))
    const input = await bench.write(schema, rows, randomLayout(rng, options))
    inputs.push({ ...input, droppedRows: dropping(rows.length, (row) => isDropped[row]) })
  }

  const [made, freed] = [vi.spyOn(kernels, 'newDictionary'), vi.spyOn(kernels, 'freeDictionary')]
  onTestFinished(() => void vi.restoreAllMocks())
  const labels = []
  await sortParquet({
    ...{ schema, inputs, verify, order, spill: diskSpill(), memoryBytes: seed % 2 ? 2 ** 27 : 12_000 },
    labelOf: ({ columns: [{ values, picks }] }, row) => values.bytes[picks[row] * 4],
    async onSection(label, write) {
      labels.push(label)
      const rows = live
        .filter((row) => numberIn(row, SECTION) === label)
        .sort((a, b) => numberIn(a, RANK) - numberIn(b, RANK))
      await checkAgainstModel(bench, (await bench.toSink(write, options)).outputs, schema, rows, options)
    },
  })
  expect(labels).toEqual([0, 1, 2])
  // The garbage collector does not feel the kernels' memory, so a sort must free its own.
  expect(freed).toHaveBeenCalledTimes(made.mock.calls.length)
})
