// Checks a folder in which tables keep their files, and the bucket that holds it.
import type { Account, Key, LifecycleRule } from '../../base/account.ts'
import { messageOf } from '../../base/errors.ts'
import { joinLocation } from '../../base/location.ts'
import type { Caller } from './account-checks.ts'
import { type Check, check, failed, ok, skipped, type Verdict, warning } from './check.ts'
import { judgeBucketPolicy, type WriteHeaders } from './policies.ts'

export interface Folder {
  location: string
  /** Only a warehouse's bucket must send events, and so be in the stack's region. */
  isWarehouse: boolean
  isDeployed: boolean
  headers: WriteHeaders
}

/** Objects in these classes cannot be read until they are restored. */
const ARCHIVES = ['GLACIER', 'DEEP_ARCHIVE']

/** Splits an S3 location. The prefix is empty, or ends with a slash. */
export function placeOf(location: string): { bucket: string; prefix: string } {
  const [, bucket, prefix] = /^[^:]+:\/\/([^/]+)\/(.*)$/s.exec(joinLocation(location, '')) ?? []
  return { bucket, prefix }
}

export function folderArn({ partition }: Caller, location: string): string {
  const { bucket, prefix } = placeOf(location)
  return `arn:${partition}:s3:::${bucket}/${prefix}`
}

export function judgeBucket(found: { region?: string } | undefined, neededRegion: string | undefined): Verdict {
  if (!found) return failed('the bucket does not exist', 'Check its name, or create it.')
  const { region } = found
  if (region === undefined) return ok('it exists, and names no region')
  if (neededRegion === undefined || region === neededRegion) return ok(`it exists, in ${region}`)
  const remedy = `Deploy a stack for this bucket in ${region}.`
  return failed(`it is in ${region}, so its events do not reach a stack in ${neededRegion}`, remedy)
}

export function judgeEvents(areOn: boolean, isDeployed: boolean): Verdict {
  if (areOn) return ok('it sends its events to EventBridge')
  if (!isDeployed) return ok('it sends no events to EventBridge yet; a deployment turns them on, and each is billed')
  return failed(
    'it sends no events to EventBridge, so only the schedule finds new commits',
    "Turn on Amazon EventBridge in the bucket's properties. Any tool that sets the bucket's notifications must keep it on.",
  )
}

export function judgeKey(id: string, key: Key | undefined): Verdict {
  if (!key) return failed(`its key ${id} does not exist`, "Give the bucket's default encryption another key.")
  if (key.state === 'Enabled') return ok(`its key ${key.arn} is enabled`)
  const remedy = key.state === 'PendingDeletion' ? 'Cancel its deletion in KMS, and enable it.' : 'Enable it in KMS.'
  return failed(`its key ${key.arn} is ${key.state}, so its files can be neither read nor written`, remedy)
}

/** S3 goes by a file's age, and a table may need a file for ever. A rule for part of the folder may miss every table. */
export function judgeLifecycle(rules: LifecycleRule[], prefix: string): Verdict {
  const harmful = rules.filter(
    (rule) =>
      (rule.expires || rule.movesTo.some((each) => ARCHIVES.includes(each))) &&
      (prefix.startsWith(rule.prefix) || rule.prefix.startsWith(prefix)),
  )
  if (harmful.length === 0) return ok('no rule deletes or archives files here')
  const takesAll = (rule: LifecycleRule) => !rule.needsTags && prefix.startsWith(rule.prefix)
  const harms = harmful.map((rule) => {
    const where = prefix.startsWith(rule.prefix) ? '' : ` under ${rule.prefix}`
    return `the rule "${rule.id}" ${rule.expires ? 'deletes' : 'archives'} ${rule.needsTags ? 'tagged ' : ''}files${where}`
  })
  const remedy = "Keep such rules away from the tables' folders, and let snapshot expiry delete what no table needs."
  return (harmful.some(takesAll) ? failed : warning)(`${harms.join(', and ')}, even if a table needs them`, remedy)
}

/** Returns the checks, and the key of the customer's that encrypts what firn writes there, if one is known. */
export async function checkFolder(account: Account, caller: Caller, folder: Folder) {
  const { location, isWarehouse, isDeployed, headers } = folder
  const { bucket, prefix } = placeOf(location)
  const head = account.bucket(bucket)
  const exists = await check('bucket', location, async () =>
    judgeBucket(await head, isWarehouse ? caller.region : undefined),
  )
  const found = await head.catch(() => ({ region: undefined }))
  const ofBucket = (name: string, judge: () => Promise<Verdict>): Promise<Check> =>
    check(name, location, found ? judge : async () => skipped('the bucket does not exist'))

  let keyId: string | undefined
  let key: Key | undefined
  const keyCheck = await ofBucket('bucket-key', async () => {
    keyId = headers.algorithm ? headers.keyId : await account.defaultKey(bucket)
    if (keyId === undefined) return ok('AWS manages its keys')
    try {
      key = await account.key(keyId)
    } catch (error) {
      return skipped(`its key ${keyId} cannot be checked: ${messageOf(error)}`)
    }
    return judgeKey(keyId, key)
  })
  // S3 judges a write that asks for nothing by the bucket's default key.
  const effective = headers.algorithm ? headers : { keyId: key?.arn ?? keyId }
  const others = await Promise.all([
    ...(isWarehouse
      ? [ofBucket('bucket-events', async () => judgeEvents(await account.sendsEvents(bucket), isDeployed))]
      : []),
    ofBucket('bucket-policy', async () => {
      const policy = await account.bucketPolicy(bucket)
      const isKeyKnown = keyCheck.status !== 'skipped' || keyId?.includes(':key/')
      if (!isKeyKnown && policy?.includes('kms-key-id'))
        return skipped("it names a key, and the bucket's own could not be read")
      return judgeBucketPolicy(policy, folderArn(caller, location), effective)
    }),
    ofBucket('lifecycle', async () => judgeLifecycle(await account.lifecycleRules(bucket), prefix)),
  ])
  const keyArn = key ? (key.isAwsManaged ? undefined : key.arn) : keyId?.match(/^arn:.*:key\/.*/)?.[0]
  const keys = keyArn ? [{ arn: keyArn, bucketRegion: found?.region ?? caller.region }] : []
  return { checks: [exists, keyCheck, ...others], keys }
}

/** The stack made this bucket for itself, so only its loss is to be feared. */
export function checkWorkBucket(account: Account, location: string): Promise<Check> {
  return check('bucket', location, async () => judgeBucket(await account.bucket(placeOf(location).bucket), undefined))
}
