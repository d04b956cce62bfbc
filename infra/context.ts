// Reads the construct's props from context: JSON values in cdk.json, or text after `-c`.
import { Duration } from 'aws-cdk-lib'
import { Table } from 'aws-cdk-lib/aws-dynamodb'
import { Schedule } from 'aws-cdk-lib/aws-events'
import { Bucket } from 'aws-cdk-lib/aws-s3'
import type { Construct } from 'constructs'
import type { FirnCatalog, FirnProps } from './construct/props.ts'

export function propsFromContext(scope: Construct): FirnProps {
  const known = ['stackName']
  const read = <T>(key: string, parse: (text: string, key: string) => T): T | undefined => {
    known.push(key)
    const value: unknown = scope.node.tryGetContext(key)
    return value === undefined ? undefined : parse(String(value), key)
  }
  const table = (name: string, key: string) => Table.fromTableName(scope, `Existing-${key}`, name)

  const catalogTable = read('catalogTable', table)
  const props: FirnProps = {
    bucket: read('bucket', (name) => Bucket.fromBucketName(scope, 'ExistingBucket', name)),
    prefix: read('prefix', (text) => text),
    catalog: parseCatalog(read('catalog', (text) => text) ?? 'dynamodb', catalogTable),
    lockTable: read('lockTable', table),
    stateTable: read('stateTable', table),
    include: read('include', parseList),
    exclude: read('exclude', parseList),
    settings: readSettings(scope),
    schedule: read('schedule', parseSchedule),
    eventDelay: read('eventDelaySeconds', (text, key) => Duration.seconds(parseNumber(text, key))),
    memorySize: read('memorySize', parseNumber),
    maxConcurrency: read('maxConcurrency', parseNumber),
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

function parseCatalog(type: string, table: FirnProps['lockTable']): FirnCatalog {
  if (type === 'dynamodb') return { type, table }
  if (type !== 'hadoop') throw new Error(`catalog must be "dynamodb" or "hadoop", not "${type}".`)
  if (table) throw new Error('catalogTable has no use with catalog=hadoop. Remove one of the two.')
  return { type }
}

function parseList(text: string): string[] {
  return text.split(/\s*,\s*/).filter((item) => item !== '')
}

function parseNumber(text: string, key: string): number {
  if (/^\d+$/.test(text)) return Number(text)
  throw new Error(`${key} must be a whole number, not "${text}".`)
}

function parseSchedule(text: string): Schedule {
  if (/^(rate|cron)\(.+\)$/.test(text)) return Schedule.expression(text)
  throw new Error(`schedule must be an EventBridge expression, such as "rate(30 minutes)", not "${text}".`)
}
