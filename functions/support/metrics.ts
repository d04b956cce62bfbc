import { Metrics } from '@aws-lambda-powertools/metrics'
import { METRIC_NAMESPACE, METRICS, type MetricName } from './metric-names.ts'

/** Its one dimension, `service`, is the deployment's name, from `POWERTOOLS_SERVICE_NAME`. */
const metrics = new Metrics({ namespace: METRIC_NAMESPACE })

/** Publishes metrics as a log line, which costs no request and needs no permission. */
export function publish(values: Partial<Record<MetricName, number>>): void {
  for (const [name, value] of Object.entries(values) as [MetricName, number][]) {
    metrics.addMetric(name, METRICS[name], value)
  }
  metrics.publishStoredMetrics()
}
