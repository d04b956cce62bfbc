// The functions publish these, and the construct's alarms and dashboard read them.

export const METRIC_NAMESPACE = 'Firn'

/** The metrics and their units. CloudWatch bills each series, so figures by table are only in the logs. */
export const METRICS = {
  Tables: 'Count',
  Looks: 'Count',
  LooksFailed: 'Count',
  FilesRemoved: 'Count',
  FilesAdded: 'Count',
  BytesRewritten: 'Bytes',
  BytesDeleted: 'Bytes',
  FilesWaiting: 'Count',
  FailuresInARow: 'Count',
  BacklogGrowthInARow: 'Count',
} as const

export type MetricName = keyof typeof METRICS
