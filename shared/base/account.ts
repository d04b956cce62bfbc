// What `firn doctor` reads about a cloud account. No call here changes anything.

export interface Quota {
  total: number
  /** What functions without a reservation of their own share. */
  unreserved: number
}

export interface LifecycleRule {
  id: string
  prefix: string
  /** Whether it applies only to objects with some tag, which neither firn nor Iceberg sets by default. */
  needsTags: boolean
  expires: boolean
  /** The storage classes to which it moves current objects. */
  movesTo: string[]
}

export interface Key {
  arn: string
  /** As KMS names it, such as `Enabled` or `PendingDeletion`. */
  state: string
  /** Any role of the account may use such a key through its service, with no grant. */
  isAwsManaged: boolean
}

export interface EventRule {
  isEnabled: boolean
  /** The buckets that its pattern names, or undefined where it names none. */
  buckets?: string[]
  targets: string[]
}

export interface QueueFacts {
  arn: string
  delaySeconds: number
  deadLetterArn?: string
  /** Its resource policy, as JSON. */
  policy?: string
}

export interface QueueMapping {
  id: string
  functionArn: string
  state: string
  windowSeconds: number
}

export interface FunctionFacts {
  role: string
  /** Why Lambda cannot run it, if it cannot. */
  failure?: string
  memoryMb: number
  reservedConcurrency?: number
  isInVpc: boolean
  /** The names of its environment variables. */
  variables: string[]
}

export interface Decision {
  action: string
  isAllowed: boolean
  /** The policy that refuses, where that is not the role's own. */
  refusedBy?: 'organization' | 'boundary'
  /** An outright denial rests on a condition for which the simulation had no value. */
  isInDoubt: boolean
}

/** A call gives undefined for what does not exist, and throws where it cannot tell. */
export interface Account {
  region(): Promise<string>
  /** The caller's ARN. */
  identity(): Promise<string>
  concurrencyQuota(): Promise<Quota>
  /** The memory of the region's largest function, or 0. */
  largestFunctionMb(): Promise<number>
  bootstrapVersion(): Promise<number | undefined>

  /** An S3-compatible store may name no region. */
  bucket(name: string): Promise<{ region?: string } | undefined>
  sendsEvents(bucket: string): Promise<boolean>
  /** The id, alias or ARN of the KMS key with which the bucket encrypts by default. */
  defaultKey(bucket: string): Promise<string | undefined>
  bucketPolicy(bucket: string): Promise<string | undefined>
  lifecycleRules(bucket: string): Promise<LifecycleRule[]>
  key(id: string): Promise<Key | undefined>
  keyPolicy(arn: string): Promise<string | undefined>

  eventRule(name: string): Promise<EventRule | undefined>
  queue(url: string): Promise<QueueFacts | undefined>
  messageCount(queueArn: string): Promise<number | undefined>
  mappings(queueArn: string): Promise<QueueMapping[]>
  function(arn: string): Promise<FunctionFacts | undefined>
  stateMachineStatus(arn: string): Promise<string | undefined>
  /** Of a DynamoDB table. */
  tableStatus(name: string): Promise<string | undefined>
  simulate(role: string, actions: string[], resource: string, context: Record<string, string>): Promise<Decision[]>

  /** Tells whether any adapter's failure says that the caller has no right to ask, or no route. */
  obstacleIn(error: unknown): 'denied' | 'unreachable' | undefined
}

/** A catalog's top-level namespaces, as far as the scratch table needs them. */
export interface Namespaces {
  has(name: string): Promise<boolean>
  /** Removes no table of any kind, and no file. */
  removeIfEmpty(name: string): Promise<void>
}
