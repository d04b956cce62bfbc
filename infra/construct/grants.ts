// Actions are listed one by one, because CDK's own grants give a dozen where one is used.
import { Stack } from 'aws-cdk-lib'
import type { ITable } from 'aws-cdk-lib/aws-dynamodb'
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam'
import type { IQueue } from 'aws-cdk-lib/aws-sqs'
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import type { FirnCatalog } from './catalog.ts'
import type { Functions } from './functions.ts'
import type { Storage } from './storage.ts'

interface Resources extends Storage {
  catalog: FirnCatalog
  prefix: string
  queue: IQueue
  stateMachine: IStateMachine
}

export function grantAccess(functions: Functions, resources: Resources): void {
  const { schedule, evaluate, plan, rewrite, commit, housekeep, finish } = functions
  const { bucket, workBucket, catalogTable, lockTable, stateTable, prefix, queue, stateMachine } = resources
  const { catalog } = resources
  const warehouse = (pattern: string) => bucket.arnForObjects(prefix ? `${prefix}/${pattern}` : pattern)

  // Without ListBucket, S3 answers a request for a missing file with "access denied".
  allow([evaluate, plan, rewrite, commit, housekeep], ['s3:ListBucket'], bucket.bucketArn)
  allow([evaluate, plan, rewrite, commit, housekeep], ['s3:GetObject'], warehouse('*'))
  allow([rewrite, commit], ['s3:PutObject', 's3:AbortMultipartUpload'], warehouse('*'))
  allow([commit], ['s3:DeleteObject'], warehouse('*.metadata.json'), warehouse('*.metadata.json.gz'))
  allow([plan], ['s3:PutObject'], warehouse('*_firn-*.json'))
  allow([housekeep], ['s3:DeleteObject'], warehouse('*'))
  // Metadata, manifests and notes, but no data file.
  const metadata = ['*.metadata.json', '*.avro', '*version-hint.text', '*_firn-*.json'].map(warehouse)
  allow([housekeep], ['s3:PutObject', 's3:AbortMultipartUpload'], ...metadata)

  allow([housekeep], ['s3:AbortMultipartUpload'], workBucket.arnForObjects('*'))
  allow([rewrite, housekeep], ['s3:ListBucket'], workBucket.bucketArn)
  allow([rewrite, commit, housekeep], ['s3:GetObject'], workBucket.arnForObjects('*'))
  allow([plan, rewrite, commit, housekeep], ['s3:PutObject'], workBucket.arnForObjects('*'))

  if (catalogTable) {
    allowOnTable([schedule, evaluate, housekeep], ['Scan'], catalogTable)
    allowOnTable([evaluate, plan, commit, housekeep], ['GetItem'], catalogTable)
    allowOnTable([commit, housekeep], ['UpdateItem'], catalogTable)
  } else if (catalog.type === 'glue') {
    allowOnGlue(functions, [], catalog.catalogId)
  } else if (catalog.type === 'rest') {
    allowOnRest(functions, catalog)
  } else if (catalog.type === 'hadoop') {
    allow([schedule], ['s3:ListBucket'], bucket.bucketArn)
    allow([schedule], ['s3:GetObject'], warehouse('*metadata/*'))
  }
  if (catalog.type !== 'rest' && catalog.type !== 'hive') {
    allowOnTable([evaluate, commit, housekeep], ['GetItem'], lockTable)
    allowOnTable([commit, housekeep], ['PutItem', 'DeleteItem'], lockTable)
  }
  allowOnTable([evaluate, plan, rewrite, commit, housekeep, finish], ['GetItem', 'PutItem'], stateTable)
  allowOnTable([evaluate, finish], ['DeleteItem'], stateTable)

  allow([schedule, evaluate, finish], ['sqs:SendMessage'], queue.queueArn)
  stateMachine.grantStartExecution(evaluate)
}

/** On every database, since orphan removal must know where the tables that are not included keep their files. */
function allowOnGlue(functions: Functions, otherReaders: IGrantable[], account: string | undefined): string {
  const { schedule, evaluate, plan, commit, housekeep } = functions
  const arns = ['catalog', 'database/*', 'table/*'].map((resource) =>
    Stack.of(schedule).formatArn({ service: 'glue', account, resource }),
  )
  allow([schedule, evaluate, housekeep], ['glue:GetDatabases', 'glue:GetTables'], ...arns)
  allow([evaluate, plan, commit, housekeep, ...otherReaders], ['glue:GetTable'], ...arns)
  allow([commit, housekeep], ['glue:UpdateTable'], ...arns)
  return arns[0]
}

function allowOnRest(functions: Functions, catalog: Extract<FirnCatalog, { type: 'rest' }>): void {
  const { schedule, evaluate, plan, rewrite, commit, housekeep } = functions
  // A rewrite calls the catalog only for the keys to its files.
  const forKeys = catalog.vendedCredentials === false ? [] : [rewrite]
  const callers = [schedule, evaluate, plan, commit, housekeep, ...forKeys]
  for (const caller of callers) catalog.secret?.grantRead(caller)
  if (catalog.sigv4 === 'glue') {
    allow(callers, ['glue:GetCatalog'], allowOnGlue(functions, forKeys, /^\d{12}$/.exec(catalog.warehouse ?? '')?.[0]))
  } else if (catalog.sigv4 === 'execute-api') {
    // A custom domain does not say which API is behind it.
    const api = /\/\/(\w+)\.execute-api\./.exec(catalog.uri)?.[1] ?? '*'
    const arnOf = (method: string) =>
      Stack.of(schedule).formatArn({ service: 'execute-api', resource: `${api}/*/${method}/*` })
    allow(callers, ['execute-api:Invoke'], arnOf('GET'))
    allow([commit, housekeep], ['execute-api:Invoke'], arnOf('POST'))
  }
}

function allow(grantees: IGrantable[], actions: string[], ...resourceArns: string[]): void {
  for (const grantee of grantees) Grant.addToPrincipal({ grantee, actions, resourceArns })
}

function allowOnTable(grantees: IGrantable[], actions: string[], table: ITable): void {
  const qualified = actions.map((action) => `dynamodb:${action}`)
  allow(grantees, qualified, table.tableArn)
}
