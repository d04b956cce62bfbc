import type { ITable } from 'aws-cdk-lib/aws-dynamodb'
import type { IBucket } from 'aws-cdk-lib/aws-s3'
import type { IQueue } from 'aws-cdk-lib/aws-sqs'
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import { Construct } from 'constructs'
import type { FunctionConfig } from '../../functions/support/config.ts'
import { createFunctions } from './functions.ts'
import { grantAccess } from './grants.ts'
import { type FirnProps, resolveProps } from './props.ts'
import { createStorage } from './storage.ts'
import { connectTriggers, createQueues } from './triggers.ts'
import { createWorkflow } from './workflow.ts'

/** Keeps the Iceberg tables of one warehouse healthy. Its buckets and DynamoDB tables outlive the stack. */
export class Firn extends Construct {
  readonly bucket: IBucket
  /** `s3://bucket/prefix`. */
  readonly warehouse: string
  /** Undefined for path-based tables. */
  readonly catalogTable: ITable | undefined
  readonly lockTable: ITable
  readonly stateTable: ITable
  /** Each run of a table is one execution. */
  readonly stateMachine: IStateMachine
  /** Looks that kept failing. */
  readonly deadLetterQueue: IQueue

  constructor(scope: Construct, id: string, firnProps: FirnProps = {}) {
    super(scope, id)
    const props = resolveProps(firnProps)
    const { prefix, include, exclude, settings } = props
    const storage = createStorage(this, props)
    const { bucket, workBucket, catalogTable, lockTable, stateTable } = storage
    const { queue, deadLetterQueue } = createQueues(this, props)

    const warehouse = bucket.s3UrlForObject(prefix || undefined)
    const config: FunctionConfig = {
      catalog: catalogTable
        ? { type: 'dynamodb', table: catalogTable.tableName, lockTable: lockTable.tableName }
        : { type: 'hadoop', warehouse, lockTable: lockTable.tableName },
      deployment: {
        scope: { warehouse, pathBased: !catalogTable, include, exclude },
        settings,
        workFolder: workBucket.s3UrlForObject('runs'),
      },
      stateTable: stateTable.tableName,
      queueUrl: queue.queueUrl,
      buckets: [{ name: bucket.bucketName, location: bucket.s3UrlForObject() }],
    }
    const functions = createFunctions(this, config, props.memorySize)
    const stateMachine = createWorkflow(this, functions, props.maxConcurrency)
    functions.evaluate.addEnvironment('FIRN_STATE_MACHINE', stateMachine.stateMachineArn)
    connectTriggers(this, props, { bucket, queue, functions })
    grantAccess(functions, { ...storage, prefix, queue, stateMachine })

    this.bucket = bucket
    this.warehouse = warehouse
    this.catalogTable = catalogTable
    this.lockTable = lockTable
    this.stateTable = stateTable
    this.stateMachine = stateMachine
    this.deadLetterQueue = deadLetterQueue
  }
}
