// The others who use the table. Each prepares against the head, takes its time, and validates as Iceberg Java would.
import { commitChange } from '../../shared/iceberg/commit/commit-loop.ts'
import { newSnapshotId, SnapshotWriter } from '../../shared/iceberg/commit/snapshot-writer.ts'
import { ManifestReader } from '../../shared/iceberg/manifest/reader.ts'
import { fileKey, isLive } from '../../shared/iceberg/manifest/types.ts'
import { headOf } from '../../shared/iceberg/metadata/table-metadata.ts'
import { maintainTable } from '../../shared/maintenance/maintain/maintain.ts'
import { rollbackTable } from '../../shared/maintenance/rollback/rollback.ts'
import { createTag } from '../../shared/maintenance/tags/tags.ts'
import { range, TestTable } from '../support/test-table.ts'
import { SECOND } from './dice.ts'
import { CHECKPOINT_KEY, historyOf } from './model.ts'
import { Violation } from './scheduler.ts'

const KEYS = 12
const regionOf = (id) => (id % 3 === 0 ? 'us' : 'eu')
const keyOf = ({ path, file }) => fileKey({ path, contentOffset: file.content_offset ?? undefined })
const without = (doomed) => (rows) => rows.filter(({ note }) => !doomed.some((row) => row.values.note === note))
const positionsIn = (file) => file?.rows.map(({ position }) => position)
const fileIn = (scan, { path }) => scan.files.find((file) => file.path === path)
const vectorOf = (scan, { path }) => scan.deletes.find(({ file }) => file.referenced_data_file === path)

export class Users {
  #world
  #definition
  #serial = 0

  constructor(world, definition) {
    this.#world = world
    this.#definition = definition
  }

  /** Each row's note is its own, so that a row which comes back or is doubled shows. */
  #newRows(count) {
    const { dice } = this.#world
    const region = regionOf(dice.between(0, KEYS))
    const ids = range(0, Math.max(KEYS, 3 * count)).filter((id) => regionOf(id) === region)
    const first = dice.between(0, ids.length - count)
    return ids.slice(first, first + count).map((id) => ({ id, region, note: `row ${++this.#serial}` }))
  }

  #head() {
    const { model, dice } = this.#world
    const [snapshot] = historyOf(model.metadata)
    const scan = model.scanOf(snapshot['snapshot-id'])
    return { snapshot, scan, file: dice.pick(scan.files.filter(({ rows }) => rows.length > 0)) }
  }

  #placed({ path, manifest, file }) {
    return { path, specId: manifest.partition_spec_id, partition: Object.values(file.partition) }
  }

  /** `prepare` writes files and describes the commit, or gives nothing. */
  #write(name, prepare) {
    return this.#world.asUser(name, async (ports) => {
      const { dice, cloud } = this.#world
      const table = new TestTable(ports, cloud.table)
      table.load = async () => this.#definition
      const change = await prepare(table)
      await ports.clock.sleep(dice.chance(0.7) ? 0 : dice.between(1, 60) * SECOND)
      if (change && !this.#world.strikes('abandoned write', 0.1)) await this.#commit(name, ports, change)
    })
  }

  async #commit(name, ports, { operation, add, remove = [], summary, dataSequenceNumber, isValid, rows }) {
    const { model, dice, cloud, scheduler } = this.#world
    const id = newSnapshotId(dice)
    const writer = new SnapshotWriter(ports, id, 'main')
    const mergesManifests = remove.length > 0 || dice.chance(0.15)
    model.intend(id, rows)
    const stage = async ({ metadata }, timestampMs) => {
      const head = headOf(metadata, 'main')
      if (isValid && !isValid(model.scanOf(head.id))) return []
      const reader = new ManifestReader(ports.store, metadata)
      const manifests = await reader.manifests(head)
      const [keptManifests, replacedManifests] = mergesManifests ? [[], manifests] : [manifests, []]
      const live = (await Promise.all(replacedManifests.map((each) => reader.entries(each)))).flat().filter(isLive)
      const removed = live.filter(({ file }) => remove.includes(fileKey(file)))
      const carried = live.filter((entry) => !removed.includes(entry))
      const added = add.map((file) => ({ file, dataSequenceNumber }))
      const changes = { operation, summary, added, removed, carried, keptManifests, replacedManifests }
      return writer.stage(metadata, changes, timestampMs)
    }
    const isIn = ({ metadata }) => metadata.snapshots.has(id)
    const { kind, reason } = await commitChange(ports, { name: cloud.table }, { isIn, stage })
    if (kind === 'lost') throw new Violation(`${name} ran out of retries: ${reason}`)
    if (kind === 'landed' && !model.scanOf(id)) throw new Violation(`the commit of ${name} was accepted, and is lost`)
    if (model.scanOf(id)) scheduler.count(name)
  }

  append(count = this.#world.dice.between(1, 3)) {
    return this.#write('append', async (table) => {
      const rows = this.#newRows(count)
      return { operation: 'append', add: [await table.dataFile(rows)], rows: (before) => [...before, ...rows] }
    })
  }

  /** A Flink checkpoint: new rows, an equality delete of their keys, and at times a position delete of its own row. */
  upsert() {
    return this.#write('upsert', async (table) => {
      const rows = this.#newRows(2)
      const data = await table.dataFile(rows)
      const add = [data, await table.equalityDeleteFile(rows)]
      const retracts = this.#world.dice.chance(0.3)
      if (retracts) add.push(await this.#positionDelete(table, data, [0]))
      return {
        operation: 'overwrite',
        add,
        summary: { 'flink.job-id': 'job', 'flink.operator-id': 'sink', [CHECKPOINT_KEY]: String(this.#serial) },
        rows: (before) => [...before.filter((old) => !rows.some(({ id }) => id === old.id)), ...rows.slice(+retracts)],
      }
    })
  }

  async #positionDelete(table, data, positions) {
    if (this.#definition.formatVersion === 3) return (await table.deletionVectors([data, positions]))[0]
    const file = await table.positionDeleteFile([data, positions])
    // Flink's have no bounds, so firn must read them to see which files they name.
    return this.#world.dice.chance(0.5) ? file : { ...file, lowerBounds: undefined, upperBounds: undefined }
  }

  deleteByPosition() {
    return this.#write('delete by position', async (table) => {
      const { scan, file } = this.#head()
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
        add: [await this.#positionDelete(table, this.#placed(file), vector ? dead : [doomed.position])],
        remove: vector ? [keyOf(vector)] : [],
        isValid: (now) => fileIn(now, file) !== undefined && isSameVector(now),
        rows: without([doomed]),
      }
    })
  }

  deleteByRewriting() {
    return this.#write('delete by rewriting', async (table) => {
      const { file } = this.#head()
      if (!file) return undefined
      const [doomed, ...rest] = file.rows
      return {
        operation: 'overwrite',
        add: rest.length > 0 ? [await table.dataFile(rest.map(({ values }) => values))] : [],
        remove: [file.path],
        isValid: (now) => `${positionsIn(fileIn(now, file))}` === `${positionsIn(file)}`,
        rows: without([doomed]),
      }
    })
  }

  /** Like Spark's, it looks for new position deletes only in snapshots that are not `replace`. */
  compact() {
    return this.#write('foreign compaction', async (table) => {
      const { snapshot, scan, file } = this.#head()
      if (!file) return undefined
      const { model } = this.#world
      const inputs = scan.files.filter(
        (each) => `${this.#placed(each).partition}` === `${this.#placed(file).partition}`,
      )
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
        add: [await table.dataFile(inputs.flatMap(({ rows }) => rows.map(({ values }) => values)))],
        remove: inputs.map(({ path }) => path),
        dataSequenceNumber: snapshot['sequence-number'],
        isValid,
        rows: (before) => before,
      }
    })
  }

  tag() {
    const request = { table: this.#world.cloud.table, name: `kept-${++this.#serial}` }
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

  /** A second firn, which knows nothing of the stack's lease. */
  maintain() {
    const { table, pathBased } = this.#world.cloud
    return this.#world.asFirn('firn maintain', (ports) => maintainTable(ports, { table, bounds: { pathBased } }))
  }
}
