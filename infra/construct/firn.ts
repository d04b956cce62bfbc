import { Annotations } from 'aws-cdk-lib'
import type { ITable } from 'aws-cdk-lib/aws-dynamodb'
import type { Connections } from 'aws-cdk-lib/aws-ec2'
import type { IBucket } from 'aws-cdk-lib/aws-s3'
import type { IQueue } from 'aws-cdk-lib/aws-sqs'
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import { Construct } from 'constructs'
import type { FunctionConfig } from '../../functions/support/config.ts'
import { catalogConfig } from './catalog.ts'
import { createFunctions } from './functions.ts'
import { grantAccess } from './grants.ts'
import { createNetwork } from './network.ts'
import { type FirnProps, resolveProps } from './props.ts'
import { createStorage } from './storage.ts'
import { connectTriggers, createQueues } from './triggers.ts'
import { createWorkflow } from './workflow.ts'

/** Keeps the Iceberg tables of one warehouse healthy. Its buckets and DynamoDB tables outlive the stack. */
export class Firn extends Construct {
  readonly bucket: IBucket
  /** `s3://bucket/prefix`. */
  readonly warehouse: string
  /** Undefined for any catalog but DynamoDB. */
  readonly catalogTable: ITable | undefined
  readonly lockTable: ITable
  readonly stateTable: ITable
  /** Each run of a table is one execution. */
  readonly stateMachine: IStateMachine
  /** Looks that kept failing. */
  readonly deadLetterQueue: IQueue
  /** In a VPC: the functions' security groups, for the rule that lets them reach the catalog. */
  readonly connections: Connections | undefined

  constructor(scope: Construct, id: string, firnProps: FirnProps = {}) {
    super(scope, id)
    const props = resolveProps(firnProps)
    const { catalog, prefix, include, exclude, settings } = props
    if (!props.bucket && catalog.type !== 'dynamodb' && catalog.type !== 'hadoop') {
      const warning =
        "No bucket is given, so firn will look after only the tables in a new one. Name your tables' bucket."
      Annotations.of(this).addWarningV2('firn:newBucket', warning)
    }
    const storage = createStorage(this, props)
    const { bucket, workBucket, catalogTable, lockTable, stateTable } = storage
    const { queue, deadLetterQueue } = createQueues(this, props)

    const warehouse = bucket.s3UrlForObject(prefix || undefined)
    const config: FunctionConfig = {
      catalog: catalogConfig(catalog, { warehouse, catalogTable, lockTable }),
      deployment: {
        scope: { warehouse, pathBased: catalog.type === 'hadoop', include, exclude },
        settings,
        workFolder: workBucket.s3UrlForObject('runs'),
      },
      stateTable: stateTable.tableName,
      queueUrl: queue.queueUrl,
      buckets: [{ name: bucket.bucketName, location: bucket.s3UrlForObject() }],
    }
    const { placement, connections } = createNetwork(this, props)
    const functions = createFunctions(this, config, props.memorySize, placement)
    const stateMachine = createWorkflow(this, functions, props.maxConcurrency)
    functions.evaluate.addEnvironment('FIRN_STATE_MACHINE', stateMachine.stateMachineArn)
    connectTriggers(this, props, { bucket, queue, functions })
    grantAccess(functions, { ...storage, catalog, prefix, queue, stateMachine })

    this.bucket = bucket
    this.warehouse = warehouse
    this.catalogTable = catalogTable
    this.lockTable = lockTable
    this.stateTable = stateTable
    this.stateMachine = stateMachine
    this.deadLetterQueue = deadLetterQueue
    this.connections = connections
  }
}
