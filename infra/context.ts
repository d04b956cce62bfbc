// Reads the construct's props from context: JSON values in cdk.json, or text after `-c`.
import { Duration } from 'aws-cdk-lib'
import { Table } from 'aws-cdk-lib/aws-dynamodb'
import { Schedule } from 'aws-cdk-lib/aws-events'
import { Bucket } from 'aws-cdk-lib/aws-s3'
import type { Construct } from 'constructs'
import { parseList, type ReadContext, readCatalog, readNetwork } from './catalog-context.ts'
import type { FirnProps } from './construct/props.ts'

export function propsFromContext(scope: Construct): FirnProps {
  const known = ['stackName']
  const read: ReadContext = (key, parse) => {
    known.push(key)
    const value: unknown = scope.node.tryGetContext(key)
    return value === undefined ? undefined : parse(String(value), key)
  }
  const table = (name: string, key: string) => Table.fromTableName(scope, `Existing-${key}`, name)

  const props: FirnProps = {
    bucket: read('bucket', (name) => Bucket.fromBucketName(scope, 'ExistingBucket', name)),
    prefix: read('prefix', (text) => text),
    catalog: readCatalog(scope, read),
    lockTable: read('lockTable', table),
    stateTable: read('stateTable', table),
    include: read('include', parseList),
    exclude: read('exclude', parseList),
    settings: readSettings(scope),
    schedule: read('schedule', parseSchedule),
    eventDelay: read('eventDelaySeconds', (text, key) => Duration.seconds(parseNumber(text, key))),
    memorySize: read('memorySize', parseNumber),
    maxConcurrency: read('maxConcurrency', parseNumber),
    ...readNetwork(scope, read),
  }
  // A mistyped `bucket` would otherwise deploy a new one. CDK's own keys all have punctuation.
  const unknown = Object.keys(scope.node.getAllContext()).find((key) => /^\w+$/.test(key) && !known.includes(key))
  if (unknown) throw new Error(`there is no option "${unknown}". The options are ${known.join(', ')} and firn.*.`)
  return props
}

/** Each `firn.*` key, and each of Paimon's for tags, is a setting, so that one `-c` changes one of them and leaves the rest. */
function readSettings(scope: Construct): Record<string, string> {
  const entries = Object.entries(scope.node.getAllContext()).filter(([key]) => /^(firn|tag|sink)\./.test(key))
  return Object.fromEntries(entries.map(([key, value]) => [key, String(value)]))
}

function parseNumber(text: string, key: string): number {
  if (/^\d+$/.test(text)) return Number(text)
  throw new Error(`${key} must be a whole number, not "${text}".`)
}

function parseSchedule(text: string): Schedule {
  if (/^(rate|cron)\(.+\)$/.test(text)) return Schedule.expression(text)
  throw new Error(`schedule must be an EventBridge expression, such as "rate(30 minutes)", not "${text}".`)
}
