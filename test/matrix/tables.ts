// The tables that each writer makes, as far as it can: the steps that write one, and what readers are asked about it.
import { added, id, label, NESTED, noise, PRIMITIVES, RARE, ratio, region, small, ts } from './columns.ts'

const range = (from, count) => Array.from({ length: count }, (_, i) => from + i)
const create = (columns, more) => ({ action: 'create', columns: [id, ...columns], partition: [], ...more })
const insert = (from, count = 12) => ({ action: 'insert', ids: range(from, count) })
const remove = (...ids) => ({ action: 'delete', ids })
const identity = (source) => ({ transform: 'identity', source })

/** A filter's SQL, and the same test on the values that were written. */
const filter = (where, matches) => ({ where, matches })
const someIds = filter('id >= 10 AND id < 14', (row) => row.id >= 10 && row.id < 14)
const inRegion = filter("region = 'a b/ü'", (row) => row.region === 'a b/ü')
const noRegion = filter('region IS NULL', (row) => row.region === null)
const early = filter("ts < TIMESTAMP '2024-01-02 00:00:00'", (row) => row.ts < '2024-01-02')

const known = (writer, columns) => columns.filter(({ type }) => type in writer.types)
const threeCommits = [insert(0), insert(12), insert(24)]

/** A large file that must stay and small ones that must merge, with rows deleted from both in single commits. */
function withDeletes(writer, version) {
  // A writer with no DELETE replaces rows by key, which writes equality deletes.
  const isKeyed = writer.can.includes('upsert')
  const change = (...ids) => (isKeyed ? { action: 'upsert', ids } : remove(...ids))
  const changes = writer.deletesFromOneFile
    ? [change(11), change(13), change(100)]
    : [change(0, 11, 12, 100), change(13, 35, 249)]
  const later = writer.deletesFromOneFile ? [change(1), change(101)] : [change(1, 101)]
  return {
    steps: [create([noise], { version, isKeyed }), insert(100, 150), ...threeCommits, ...changes],
    // A delete reads the table, which one writer cannot do once the large file's snapshot has expired.
    again: [...(writer.needsSnapshotsOfFiles ? [] : later), insert(1000)],
    filters: [someIds],
    keepsLargest: true,
    compactsFirst: true,
  }
}

/** Each entry gives a writer's version of the table, or nothing if the writer cannot make it. */
export const TABLES = {
  types: (writer) => ({
    steps: [create(known(writer, PRIMITIVES)), ...threeCommits],
    filters: [
      filter(`"名前" > 'zz' AND "größe" < 0`, (row) => row.名前 > 'zz' && row.größe < 0),
      filter('above <= 0 AND small IS NOT NULL', (row) => row.above === '0.0' && row.small !== null),
      filter("odd < 5 AND born >= DATE '2024-02-29'", (row) => row.odd !== null && row.odd < 5 && row.born >= '2024'),
    ],
    extremes: [
      ['small', 'größe', 'above', 'below', 'ratio', 'price', 'born', 'ts'],
      ['名前', 'odd'],
    ],
  }),

  nested: (writer) => ({ steps: [create(known(writer, NESTED)), ...threeCommits], filters: [someIds] }),

  rare: (writer) =>
    known(writer, RARE).length > 0 && { steps: [create(known(writer, RARE)), ...threeCommits], filters: [someIds] },

  lz4: (writer) =>
    writer.can.includes('lz4') && { steps: [create([label], { codec: 'lz4' }), ...threeCommits], filters: [someIds] },

  partitioned: (writer) => {
    const partition = [
      identity('region'),
      { transform: 'day', source: 'ts' },
      { transform: 'truncate', source: 'label', width: 1 },
      { transform: 'bucket', source: 'small', width: 2 },
    ].filter(({ transform }) => writer.can.includes(transform))
    const constant = { ...small, value: (id) => id % 2 }
    return (
      partition.length > 0 && {
        steps: [create([region, ts, label, constant], { partition }), insert(0), insert(12)],
        filters: [inRegion, noRegion, early, filter("label = 'berry' AND small = 1", (row) => row.label === 'berry')],
        compactsFirst: true,
      }
    )
  },

  evolved: (writer) => {
    const changes = [
      { action: 'add-column', column: added },
      { action: 'rename-column', name: 'label', to: 'title' },
      { action: 'drop-column', name: 'ts' },
      { action: 'widen', name: 'small', type: 'long' },
      { action: 'widen', name: 'ratio', type: 'double' },
      { action: 'repartition', partition: [identity('region')] },
    ].filter(({ action }) => writer.can.includes(action))
    return (
      changes.length > 0 && {
        steps: [create([region, label, ts, small, ratio]), insert(0), insert(12), ...changes, insert(24), insert(36)],
        filters: [
          inRegion,
          filter("added = 'new'", (row) => row.added === 'new'),
          filter('small > 0', (row) => row.small > 0),
        ],
        extremes: [['small', 'ratio']],
      }
    )
  },

  dropped: (writer) =>
    writer.can.includes('drop-partition-column') && {
      steps: [
        create([region, label], { partition: [identity('region')] }),
        insert(0),
        insert(12),
        { action: 'repartition', partition: [] },
        { action: 'drop-column', name: 'region' },
        insert(24),
        insert(36),
      ],
      filters: [someIds],
      compactsFirst: true,
    },

  deletes: (writer) => (writer.can.includes('delete') || writer.can.includes('upsert')) && withDeletes(writer, 2),

  v3: (writer) => writer.can.includes('v3') && withDeletes(writer, 3),

  empty: () => ({ steps: [create([label])], hasNoSnapshot: true, idle: ['compact', 'rewrite-manifests', 'expire'] }),

  emptied: (writer) =>
    writer.can.includes('delete') && {
      steps: [
        create([label]),
        insert(0),
        insert(12),
        ...(writer.deletesFromOneFile ? [range(0, 12), range(12, 12)] : [range(0, 24)]).map((ids) => remove(...ids)),
      ],
      idle: ['compact', 'rewrite-manifests'],
    },
}

/**
 * Returns the table `name` as `engine` makes it. `idle` lists the jobs that may find nothing to do, and
 * `leftAlone` matches the reason for which firn must not rewrite this writer's files.
 */
export function tableFor(engine, name) {
  const table = TABLES[name]({ ...engine, ...engine.writer })
  const leftAlone = engine.writer.leftAlone?.[name]
  const idle = leftAlone ? ['compact', 'expire'] : []
  return table && { name, again: [insert(1000)], filters: [], extremes: [['id']], leftAlone, idle, ...table }
}
