// Writers whose files are correct and whose metadata is wrong. The model holds the rows that the spec prescribes.
import { MetricMap } from '../../shared/iceberg/manifest/metric-map.ts'
import { encodeValue } from '../../shared/iceberg/values.ts'
import { afterDeleting } from './users.ts'
import { fileIn, placed, without } from './writer.ts'

const [PATH, ID] = [2147483546, 1]
const boundsOf = (id, lower, upper) => ({
  lowerBounds: MetricMap.ofBounds([[id, lower]]),
  upperBounds: MetricMap.ofBounds([[id, upper]]),
})
const idBounds = (...ids) => boundsOf(ID, ...ids.map((id) => encodeValue({ kind: 'int' }, id)))

export class CarelessWriters {
  #world
  #writer

  constructor(writer) {
    this.#world = writer.world
    this.#writer = writer
  }

  #write(name, prepare) {
    this.#world.model.hasWrongMetadata = true
    return this.#writer.write(name, prepare)
  }

  #deleteByPosition(name, spoil) {
    return this.#write(name, async (table) => {
      const { file } = this.#writer.head()
      if (!file) return undefined
      const doomed = this.#world.dice.pick(file.rows)
      const sound = await table.positionDeleteFile([placed(file), [doomed.position]])
      const { applies, ...wrong } = spoil(sound, table.metadata)
      const rows = without(applies ? [doomed] : [])
      return {
        operation: 'delete',
        add: [{ ...sound, ...wrong }],
        isValid: (now) => fileIn(now, file) !== undefined,
        rows,
      }
    })
  }

  /** Files a position delete under the other spec or the other region, with or without its bounds. */
  misfileDelete() {
    const { dice } = this.#world
    return this.#deleteByPosition('misfiled delete', ({ specId, partition: [region] }) => ({
      ...(region && dice.chance(0.5)
        ? { partition: [region === 'eu' ? 'us' : 'eu'] }
        : { specId: 1 - specId, partition: region ? [] : ['eu'] }),
      ...(dice.chance(0.5) && { lowerBounds: undefined, upperBounds: undefined }),
    }))
  }

  /** Gives a position delete the path bounds of an old location, or truncates both to the same prefix. */
  misstatePathBounds() {
    const paths = this.#world.dice.pick([
      ['s3://old/', 's3://old0'],
      ['s3://lake/db/eve', 's3://lake/db/eve'],
    ])
    const bounds = boundsOf(PATH, ...paths.map((path) => Buffer.from(path)))
    return this.#deleteByPosition('wrong path bounds', () => ({ applies: true, ...bounds }))
  }

  #upsert(name, spoil) {
    return this.#write(name, async (table) => {
      const rows = this.#writer.newRows(table, 2)
      const data = await table.dataFile(rows)
      const deletes = table.metadata.formatVersion > 1 && !table.metadata.properties.has('firn.compaction.repartition')
      const add = deletes ? [data, await table.equalityDeleteFile(rows)] : [data]
      const kept = deletes ? afterDeleting(rows, add[1]) : (before) => before
      return { operation: 'overwrite', add, rows: (...parent) => [...kept(...parent), ...rows], ...spoil(add) }
    })
  }

  /** Gives the data file or the equality delete stale or inverted key bounds. */
  misstateKeyBounds() {
    const { dice } = this.#world
    return this.#upsert('wrong key bounds', (files) => {
      Object.assign(dice.pick(files), dice.pick([idBounds(100, 200), idBounds(5, 5), idBounds(9, 2)]))
    })
  }

  /** Makes the manifest list say that a manifest is empty, or belongs to another region. */
  misstateManifest() {
    const { dice } = this.#world
    const elsewhere = { containsNull: false, lowerBound: Buffer.from('xx'), upperBound: Buffer.from('xx') }
    const [isOfCounts, content] = [dice.chance(0.5), dice.between(0, 1)]
    const wrong = ({ partitions }) => (isOfCounts ? { addedFiles: 0 } : { partitions: partitions.map(() => elsewhere) })
    return this.#upsert('wrong manifest list', (files) => ({
      misstate: (row) => (files.length === 1 || row.content === content ? wrong(row) : {}),
    }))
  }
}
