// The table's other users. Each validates its commit as Iceberg Java would.
import { fileKey } from '../../shared/iceberg/manifest/types.ts'
import { maintainTable } from '../../shared/maintenance/maintain.ts'
import { rollbackTable } from '../../shared/maintenance/rollback/rollback.ts'
import { createTag } from '../../shared/maintenance/tags/tags.ts'
import { range } from '../support/test-table.ts'
import { MINUTE } from './dice.ts'
import { CHECKPOINT_KEY, historyOf } from './model.ts'
import { Violation } from './scheduler.ts'
import { fileIn, isBeside, placed, positionsIn, without } from './writer.ts'

const LOOP_COMMITS = 4
const keyOf = ({ path, file }) => fileKey({ path, contentOffset: file.content_offset ?? undefined })
const vectorOf = (scan, { path }) => scan.deletes.find(({ file }) => file.referenced_data_file === path)

/** Applies an equality delete of these keys to rows. Under a partitioned spec it affects only its own partition. */
export function afterDeleting(keys, deletes) {
  const isReached = (file) => deletes.partition.length === 0 || isBeside(placed(file), deletes)
  const hasKey = ({ values }) => keys.some(({ id }) => id === Number(values.id))
  return (before, scan) => without(scan.files.filter(isReached).flatMap(({ rows }) => rows.filter(hasKey)))(before)
}

export class Users {
  #world
  #writer

  constructor(writer) {
    this.#world = writer.world
    this.#writer = writer
  }

  append(count = this.#world.dice.between(1, 3), padding = () => '') {
    return this.#writer.write('append', async (table) => {
      const rows = this.#writer.newRows(table, count).map((row) => ({ ...row, note: row.note + padding() }))
      return { operation: 'append', add: [await table.dataFile(rows)], rows: (before) => [...before, ...rows] }
    })
  }

  /** Appends a file that outweighs many checkpoints. */
  load() {
    const padding = () => range(0, 8).map(() => this.#world.dice.uuid())
    return this.append(40, () => padding().join(' '))
  }

  /** Commits a Flink checkpoint: new rows, an equality delete of their keys, and sometimes a position delete of one. */
  upsert() {
    return this.#writer.write('upsert', async (table) => {
      const rows = this.#writer.newRows(table, 2)
      const [data, deletes] = [await table.dataFile(rows), await table.equalityDeleteFile(rows)]
      const retracts = this.#world.dice.chance(0.3)
      return {
        operation: 'overwrite',
        add: [data, deletes, ...(retracts ? [await this.#positionDelete(table, data, [0])] : [])],
        summary: { 'flink.job-id': 'job', 'flink.operator-id': 'sink', [CHECKPOINT_KEY]: String(this.#writer.serial) },
        rows: (before, scan) => [...afterDeleting(rows, deletes)(before, scan), ...rows.slice(+retracts)],
      }
    })
  }

  deleteByKey() {
    return this.#writer.write('delete by key', async (table) => {
      const keys = this.#writer.newRows(table, 1)
      const deletes = await table.equalityDeleteFile(keys, { metrics: this.#world.dice.chance(0.8) })
      return { operation: 'delete', add: [deletes], rows: afterDeleting(keys, deletes) }
    })
  }

  async #positionDelete(table, data, positions) {
    if (table.metadata.formatVersion === 3) return (await table.deletionVectors([data, positions]))[0]
    const file = await table.positionDeleteFile([data, positions])
    // Flink's position deletes have no bounds, so firn must read them to see which files they refer to.
    return this.#world.dice.chance(0.5) ? file : { ...file, lowerBounds: undefined, upperBounds: undefined }
  }

  deleteByPosition() {
    return this.#writer.write('delete by position', async (table) => {
      const { scan, file } = this.#writer.head()
      if (!file) return undefined
      const doomed = this.#world.dice.pick(file.rows)
      const vector = vectorOf(scan, file)
      const kept = positionsIn(file).filter((position) => position !== doomed.position)
      const dead = range(0, Number(file.file.record_count)).filter((position) => !kept.includes(position))
      // A new vector repeats the deletes before it, so a rollback of one of those is a conflict too.
      const isSameVector = (now) =>
        vectorOf(now, file)?.path === vector?.path &&
        (!vector || `${positionsIn(fileIn(now, file))}` === `${positionsIn(file)}`)
      return {
        operation: 'delete',
        add: [await this.#positionDelete(table, placed(file), vector ? dead : [doomed.position])],
        remove: vector ? [keyOf(vector)] : [],
        isValid: (now) => fileIn(now, file) !== undefined && isSameVector(now),
        rows: without([doomed]),
      }
    })
  }

  /** Writes one delete file for a row of each of a partition's files, as Spark does at partition granularity. */
  deleteAcrossFiles() {
    return this.#writer.write('delete across files', async (table) => {
      const { scan, file } = this.#writer.head()
      if (!file) return undefined
      const files = scan.files.filter((each) => each.rows.length > 0 && isBeside(placed(each), placed(file)))
      const doomed = files.map(({ rows }) => this.#world.dice.pick(rows))
      return {
        operation: 'delete',
        add: [await table.positionDeleteFile(...files.map((each, i) => [placed(each), [doomed[i].position]]))],
        isValid: (now) => files.every((each) => fileIn(now, each) !== undefined),
        rows: without(doomed),
      }
    })
  }

  deleteByRewriting() {
    return this.#writer.write('delete by rewriting', async (table) => {
      const { file } = this.#writer.head()
      if (!file) return undefined
      const [doomed, ...rest] = file.rows
      return {
        operation: 'overwrite',
        add:
          rest.length > 0
            ? [
                await table.dataFile(
                  rest.map(({ values }) => values),
                  { specId: placed(file).specId },
                ),
              ]
            : [],
        remove: [file.path],
        isValid: (now) => `${positionsIn(fileIn(now, file))}` === `${positionsIn(file)}`,
        rows: without([doomed]),
      }
    })
  }

  /** Runs a PyIceberg job that never refreshes its table. From its second upsert on, a commit by firn would fail it. */
  async loopOfRewrites() {
    const { model, dice, scheduler } = this.#world
    const { rollback } = model.moves
    for (let commits = 1; commits < LOOP_COMMITS && (await this.deleteByRewriting()); commits++) {
      const { firn } = model.moves
      await scheduler.sleep(dice.between(1, 12) * MINUTE)
      if (commits < 2 || model.moves.rollback > rollback) continue
      if (model.moves.firn > firn) throw new Violation('firn moved main under a copy-on-write writer that was at work')
      scheduler.count('copy-on-write loop')
    }
  }

  /** Adds, renames or drops a column, or widens the key. */
  async evolveSchema() {
    const { dice, scheduler } = this.#world
    const [kind, name] = [dice.pick(['add', 'add', 'rename', 'drop', 'widen']), `name_${++this.#writer.serial}`]
    await this.#writer.edit('schema change', (json) => {
      const fields = json.schemas.at(-1).fields.map((field) => ({ ...field }))
      if (kind === 'add') fields.push({ id: ++json['last-column-id'], name, required: false, type: 'string' })
      if (kind === 'rename') fields.at(-1).name = name
      if (kind === 'drop') fields.splice(3, 1)
      if (kind === 'widen') fields[0].type = 'long'
      json['current-schema-id'] = json.schemas.length
      json.schemas = [...json.schemas, { type: 'struct', 'schema-id': json.schemas.length, fields }]
    })
    scheduler.count('schema change')
  }

  /** Switches the table to the other of its two specs. */
  async evolveSpec() {
    await this.#writer.edit('spec change', (json) => {
      json['default-spec-id'] = 1 - json['default-spec-id']
    })
    this.#world.scheduler.count('spec change')
  }

  /** Compacts like Spark, which checks for new position deletes only in snapshots that are not `replace`. */
  compact(choose = (files) => files, takesMs = 0) {
    return this.#writer.write('foreign compaction', async (table) => {
      const { snapshot, scan, file } = this.#writer.head()
      if (!file) return undefined
      const { model, scheduler } = this.#world
      const inputs = choose(scan.files.filter((each) => isBeside(placed(each), placed(file))))
      if (takesMs > 0) await scheduler.sleep(takesMs)
      const deletesByPosition = ({ 'snapshot-id': id, summary }) =>
        summary.operation !== 'replace' &&
        model.scanOf(id).deletes.some((each) => each.content === 1 && `${each.snapshot_id}` === id)
      const isValid = (now) => {
        const history = historyOf(model.metadata)
        const since = history.findIndex((each) => each['snapshot-id'] === snapshot['snapshot-id'])
        return since >= 0 && !history.slice(0, since).some(deletesByPosition) && inputs.every((f) => fileIn(now, f))
      }
      return {
        operation: 'replace',
        add: [
          await table.dataFile(
            inputs.flatMap(({ rows }) => rows.map(({ values }) => values)),
            { specId: placed(file).specId },
          ),
        ],
        remove: inputs.map(({ path }) => path),
        dataSequenceNumber: snapshot['sequence-number'],
        isValid,
        rows: (before) => before,
      }
    })
  }

  /** Compacts only a partition's largest file, beginning between deletes that firn may merge in the meantime. */
  async compactLargest() {
    const { dice, scheduler } = this.#world
    const largest = (files) => files.toSorted((a, b) => b.rows.length - a.rows.length).slice(0, 1)
    await this.deleteByKey()
    scheduler.start(() => this.compact(largest, dice.between(1, 8) * MINUTE))
    await this.deleteByKey()
    await this.deleteByKey()
  }

  tag() {
    const request = { table: this.#world.cloud.table, name: `kept-${++this.#writer.serial}` }
    return this.#world.asFirn('firn tag', (ports) => createTag(ports, request))
  }

  rollBack() {
    const { model, dice, cloud } = this.#world
    const name = dice.pick(historyOf(model.metadata).slice(1, 3))?.['snapshot-id']
    if (!name) return undefined
    model.intendRollback(name)
    return this.#world.asFirn('firn rollback', (ports) =>
      rollbackTable(ports, { table: cloud.table, target: { name } }),
    )
  }

  /** Runs a second firn, which ignores the stack's lease. */
  maintain() {
    const { table, pathBased } = this.#world.cloud
    return this.#world.asFirn('firn maintain', (ports) => maintainTable(ports, { table, deleteScope: { pathBased } }))
  }
}
