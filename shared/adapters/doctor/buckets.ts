// Reads a bucket's configuration, and its key's.
import { DescribeKeyCommand, GetKeyPolicyCommand, KMSClient } from '@aws-sdk/client-kms'
import {
  GetBucketEncryptionCommand,
  GetBucketLifecycleConfigurationCommand,
  GetBucketNotificationConfigurationCommand,
  GetBucketPolicyCommand,
  HeadBucketCommand,
  type LifecycleRule as S3Rule,
} from '@aws-sdk/client-s3'
import type { Account, LifecycleRule } from '../../base/account.ts'
import { clientConfig } from '../aws/client-config.ts'
import { createS3Client } from '../s3/client.ts'
import type { S3Options } from '../s3/endpoint.ts'
import { ask, askIfThere } from './ask.ts'

type Buckets = Pick<
  Account,
  'bucket' | 'sendsEvents' | 'defaultKey' | 'bucketPolicy' | 'lifecycleRules' | 'key' | 'keyPolicy'
>

function ruleOf({ ID = '', Prefix, Filter, Expiration, Transitions = [] }: S3Rule): LifecycleRule {
  return {
    id: ID,
    prefix: Filter?.And?.Prefix ?? Filter?.Prefix ?? Prefix ?? '',
    needsTags: Boolean(Filter?.Tag ?? Filter?.And?.Tags?.length),
    // An expiration with neither only removes delete markers.
    expires: Boolean(Expiration?.Days || Expiration?.Date),
    movesTo: Transitions.flatMap(({ StorageClass }) => StorageClass ?? []),
  }
}

export function readBuckets(options: S3Options): Buckets {
  const s3 = createS3Client(options)
  // A key can be asked about only in its own region.
  const kmsFor = (key: string) => new KMSClient(clientConfig({ region: key.split(':')[3] ?? options.region }, 10_000))
  return {
    async bucket(Bucket) {
      const call = s3.send(new HeadBucketCommand({ Bucket }))
      const head = await askIfThere('s3:ListBucket', call, 'NotFound', 'NoSuchBucket')
      return head && { region: head.BucketRegion }
    },
    async sendsEvents(Bucket) {
      const call = s3.send(new GetBucketNotificationConfigurationCommand({ Bucket }))
      return (await ask('s3:GetBucketNotification', call)).EventBridgeConfiguration !== undefined
    },
    async defaultKey(Bucket) {
      const call = s3.send(new GetBucketEncryptionCommand({ Bucket }))
      const absent = 'ServerSideEncryptionConfigurationNotFoundError'
      const reply = await askIfThere('s3:GetEncryptionConfiguration', call, absent)
      const rules = reply?.ServerSideEncryptionConfiguration?.Rules ?? []
      return rules.map((rule) => rule.ApplyServerSideEncryptionByDefault?.KMSMasterKeyID).find(Boolean)
    },
    async bucketPolicy(Bucket) {
      const call = s3.send(new GetBucketPolicyCommand({ Bucket }))
      return (await askIfThere('s3:GetBucketPolicy', call, 'NoSuchBucketPolicy'))?.Policy
    },
    async lifecycleRules(Bucket) {
      const call = s3.send(new GetBucketLifecycleConfigurationCommand({ Bucket }))
      const reply = await askIfThere('s3:GetLifecycleConfiguration', call, 'NoSuchLifecycleConfiguration')
      return (reply?.Rules ?? []).filter(({ Status }) => Status === 'Enabled').map(ruleOf)
    },
    async key(KeyId) {
      const call = kmsFor(KeyId).send(new DescribeKeyCommand({ KeyId }))
      const key = (await askIfThere('kms:DescribeKey', call, 'NotFoundException'))?.KeyMetadata
      return key && { arn: key.Arn ?? KeyId, state: key.KeyState ?? 'unknown', isAwsManaged: key.KeyManager === 'AWS' }
    },
    async keyPolicy(KeyId) {
      const call = kmsFor(KeyId).send(new GetKeyPolicyCommand({ KeyId, PolicyName: 'default' }))
      return (await ask('kms:GetKeyPolicy', call)).Policy
    },
  }
}
