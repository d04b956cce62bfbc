import type { Snapshot } from './metadata/table-metadata.ts'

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
