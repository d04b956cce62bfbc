// docs/tasks/alarms.md says what to do for each of these, under the same names.
import { Duration } from 'aws-cdk-lib'
import { Alarm, ComparisonOperator, Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch'
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions'
import type { ITopic } from 'aws-cdk-lib/aws-sns'
import type { IQueue } from 'aws-cdk-lib/aws-sqs'
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import { Construct } from 'constructs'
import { METRIC_NAMESPACE, type MetricName } from '../../functions/support/metric-names.ts'
import type { Functions } from './functions.ts'

/** The resources that the alarms and the dashboard watch. */
export interface Watched {
  /** The deployment's name in logs and metrics. */
  service: string
  functions: Functions
  stateMachine: IStateMachine
  queue: IQueue
  deadLetterQueue: IQueue
}

export function ownMetric({ service }: Watched, metricName: MetricName, statistic: 'Sum' | 'Maximum'): Metric {
  return new Metric({ namespace: METRIC_NAMESPACE, metricName, dimensionsMap: { service }, statistic })
}

const IN_A_ROW = 3
/** Longer than the hour for which a failing evaluation stays queued, since `DeadLetters` reports that. */
const LONGEST_WAIT = Duration.minutes(90)

export function createAlarms(parent: Construct, watched: Watched, topic: ITopic | undefined): Alarm[] {
  const scope = new Construct(parent, 'Alarms')
  const { service, functions, stateMachine, queue, deadLetterQueue } = watched

  /** Creates an alarm that one datapoint at the threshold raises, and that clears after `clearMinutes` without one. */
  function alarm(id: string, metric: Metric, threshold: number, clearMinutes: number, meaning: string): Alarm {
    const created = new Alarm(scope, id, {
      alarmDescription: `firn (${service}): ${meaning} See "${id}" in firn's docs/tasks/alarms.md.`,
      metric: metric.with({ period: Duration.minutes(5) }),
      threshold,
      comparisonOperator: ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      evaluationPeriods: clearMinutes / 5,
      datapointsToAlarm: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
    })
    if (topic) {
      created.addAlarmAction(new SnsAction(topic))
      created.addOkAction(new SnsAction(topic))
    }
    return created
  }

  return [
    alarm('RunFailed', stateMachine.metricFailed(), 1, 60, 'a run failed. Its execution has the cause.'),
    // Stays raised for longer than the longest pause, so that it does not clear between two attempts.
    alarm(
      'TableKeepsFailing',
      ownMetric(watched, 'FailuresInARow', 'Maximum'),
      IN_A_ROW,
      8 * 60,
      `a table has failed ${IN_A_ROW} times in a row. The dashboard names it.`,
    ),
    alarm('ScheduleFailed', functions.schedule.metricErrors(), 1, 90, "the catalog's tables could not be listed."),
    alarm(
      'DeadLetters',
      deadLetterQueue.metricApproximateNumberOfMessagesVisible(),
      1,
      15,
      "a table's evaluation kept failing. The dashboard has the reason.",
    ),
    alarm(
      'BacklogGrows',
      ownMetric(watched, 'BacklogGrowthInARow', 'Maximum'),
      IN_A_ROW,
      3 * 60,
      'a table gains small files faster than they are merged. The dashboard names it.',
    ),
    alarm(
      'LooksWait',
      queue.metricApproximateAgeOfOldestMessage(),
      LONGEST_WAIT.toSeconds(),
      15,
      'evaluations are queued faster than they are done.',
    ),
  ]
}
