import type { Duration } from 'aws-cdk-lib'
import type { ITable } from 'aws-cdk-lib/aws-dynamodb'
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2'
import type { Schedule } from 'aws-cdk-lib/aws-events'
import type { IBucket } from 'aws-cdk-lib/aws-s3'
import { checkSettings } from '../../shared/maintenance/policy/policy.ts'
import { checkCatalog, type FirnCatalog } from './catalog.ts'

export interface FirnProps {
  /** The bucket that holds the tables. Its own notifications stay as they are. Default: a new bucket. */
  readonly bucket?: IBucket
  /** The warehouse's folder in the bucket. firn can reach nothing outside it. Default: the whole bucket. */
  readonly prefix?: string
  /** Default: a new DynamoDB catalog. */
  readonly catalog?: FirnCatalog
  /** The table of Iceberg's `DynamoDbLockManager`. Default: a new one. */
  readonly lockTable?: ITable
  /** The state table that an earlier deployment left behind. Default: a new one. */
  readonly stateTable?: ITable
  /** The tables to look after, as `db.table` patterns in which `*` stands for any text. Default: all. */
  readonly include?: readonly string[]
  /** Patterns for tables to leave alone, even if they are included. */
  readonly exclude?: readonly string[]
  /** Policy for every table, by property name, such as `firn.compaction.min-input-files`. Table properties beat it. */
  readonly settings?: Readonly<Record<string, string>>
  /** When every table is looked at, written to or not. Default: hourly. */
  readonly schedule?: Schedule
  /** The wait between a write and the look that it causes, up to 15 minutes. Default: one minute. */
  readonly eventDelay?: Duration
  /** Megabytes for the functions that plan, rewrite and commit. Default: 3,008, the most that a new account allows. */
  readonly memorySize?: number
  /** The rewrites that run at once for one table, up to 40. Default: 4. */
  readonly maxConcurrency?: number
  /** For a catalog with a private address. The functions must be able to reach AWS's services from it. Default: none. */
  readonly vpc?: IVpc
  /** Default: the VPC's private subnets. */
  readonly vpcSubnets?: SubnetSelection
  /** Default: a new one, which allows all outbound traffic. */
  readonly securityGroups?: readonly ISecurityGroup[]
}

/** Fills in the defaults, and refuses a wrong prop with the remedy. */
export function resolveProps(props: FirnProps) {
  const { catalog = { type: 'dynamodb' }, include = ['*'], exclude = [], settings = {} } = props
  const prefix = (props.prefix ?? '').replace(/^\/+|\/+$/g, '')
  if (/[*?]|\$\{(?!Token)|:\/\//.test(prefix)) {
    throw new Error(`prefix must be a folder in the bucket, such as "warehouse", not "${props.prefix}".`)
  }
  if (include.length === 0) throw new Error('include is empty, so no table would be looked after. Omit it for all.')
  for (const pattern of [...include, ...exclude]) {
    if (!/[.*]/.test(pattern) && catalog.type !== 'hadoop') {
      throw new Error(`The pattern "${pattern}" matches no table. Write "db.table", or "${pattern}.*" for a database.`)
    }
  }
  checkSettings(settings)
  checkCatalog(catalog)
  // Glue and Hive keep every name in lower case, so a pattern with a capital would match nothing.
  const spell = (pattern: string) =>
    catalog.type === 'glue' || catalog.type === 'hive' ? pattern.toLowerCase() : pattern
  return {
    ...props,
    catalog,
    prefix,
    include: include.map(spell),
    exclude: exclude.map(spell),
    settings,
    eventDelaySeconds: within('eventDelay, in seconds,', props.eventDelay?.toSeconds() ?? 60, 0, 900),
    memorySize: within('memorySize', props.memorySize ?? 3008, 1024, 10_240),
    maxConcurrency: within('maxConcurrency', props.maxConcurrency ?? 4, 1, 40),
  }
}

export type ResolvedProps = ReturnType<typeof resolveProps>

function within(name: string, value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value
  throw new Error(`${name} must be a whole number from ${min} to ${max}, not ${value}.`)
}
