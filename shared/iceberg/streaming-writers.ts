import type { Snapshot, TableMetadata } from './metadata/table-metadata.ts'

/** Names the streaming writers whose checkpoint a snapshot records. */
export function writersOf({ summary }: Snapshot): string[] {
  const writers = [...summary.keys()].flatMap((key) => {
    const group = /^kafka\.connect\.offsets\.(.+)/s.exec(key)?.[1]
    return group === undefined ? [] : [`Kafka Connect ${group}`]
  })
  if (summary.has('flink.job-id')) {
    const operator = summary.get('flink.operator-id')
    writers.push(`Flink job ${summary.get('flink.job-id')}${operator ? `, operator ${operator}` : ''}`)
  }
  const query = summary.get('spark.sql.streaming.queryId')
  return query === undefined ? writers : [...writers, `Spark streaming query ${query}`]
}

const CHECKPOINT =
  /^(flink\.(job-id|operator-id|max-committed-checkpoint-id)$|kafka\.connect\.offsets\.|spark\.sql\.streaming\.(queryId|epochId)$)/

/**
 * Returns the checkpoint that a snapshot must repeat from its parent's summary. A restored writer looks for it among
 * the ancestors, and Nessie shows none.
 */
export function checkpointToRepeat({ properties, snapshots }: TableMetadata, parent: Snapshot | undefined) {
  if (!parent || snapshots.size > 1 || !properties.has('nessie.commit.id')) return {}
  const keys = [...parent.summary.keys()].filter((key) => CHECKPOINT.test(key))
  return Object.fromEntries(keys.map((key) => [key, parent.summary.get(key)]))
}
