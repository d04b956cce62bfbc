// What any deployment needs of the account: credentials, Lambda's quotas and CDK's bootstrap.
import type { Account, Quota } from '../../base/account.ts'
import { messageOf } from '../../base/errors.ts'
import { plural } from '../../base/quantities.ts'
import { EVALUATORS, runLimitOf, type StackRecord } from '../state/stack-record.ts'
import { type Check, check, failed, ok, skipped, type Verdict, warning } from './check.ts'

/** The most that a function gets by default. */
const DEFAULT_MEMORY_MB = 3008
const DEFAULT_REWRITES = 4
/** The templates of CDK's default synthesizer refuse an older one. */
const LEAST_BOOTSTRAP = 6
const RAISE_QUOTA = `ask for more "Concurrent executions" in Service Quotas`

export interface Caller {
  region: string
  /** Such as `aws` or `aws-cn`. */
  partition: string
}

/** Leaves out the names of the user and the session, which are often a person's. */
function describeCaller(arn: string): string {
  const [kind, name] = (arn.split(':')[5] ?? '').split('/')
  if (kind === 'assumed-role') return `the role ${name}`
  return kind === 'root' ? "the account's root user" : 'an IAM user'
}

/** Gives no caller if AWS cannot be asked anything. */
export async function checkCaller(account: Account): Promise<{ checks: Check[]; caller?: Caller }> {
  const checks: Check[] = []
  try {
    const region = await account.region()
    checks.push({ name: 'region', ...ok(region) })
    const arn = await account.identity()
    checks.push({ name: 'credentials', ...ok(`signed in as ${describeCaller(arn)}`) })
    return { checks, caller: { region, partition: arn.split(':')[1] } }
  } catch (error) {
    const remedy = 'Mend that until `aws sts get-caller-identity` works, or give --region.'
    return {
      checks: [...checks, { name: checks.length ? 'credentials' : 'region', ...failed(messageOf(error), remedy) }],
    }
  }
}

export function judgeQuota({ total, unreserved }: Quota, stack?: StackRecord): Verdict {
  const quota = `Lambda runs ${plural(unreserved, 'function')} at once${unreserved < total ? `, besides ${total - unreserved} reserved` : ''}`
  const maxConcurrency = stack?.maxConcurrency ?? DEFAULT_REWRITES
  if (unreserved <= EVALUATORS)
    return failed(`${quota}, which evaluations alone can take`, `Free some, or ${RAISE_QUOTA}.`)
  if (unreserved < EVALUATORS + maxConcurrency) {
    const remedy = `Deploy with maxConcurrency ${unreserved - EVALUATORS}, or ${RAISE_QUOTA}.`
    return warning(`${quota}, and one run with its evaluations takes ${EVALUATORS + maxConcurrency}`, remedy)
  }
  if (!stack) return ok(quota)
  const runs = runLimitOf(stack)
  const needed = EVALUATORS + runs * maxConcurrency
  if (needed > unreserved) {
    const remedy = `Deploy with maxRuns ${Math.floor((unreserved - EVALUATORS) / maxConcurrency)}, or ${RAISE_QUOTA}.`
    return failed(`${quota}, but the stack's ${plural(runs, 'run')} can take ${needed}`, remedy)
  }
  const possible = runLimitOf({ ...stack, concurrencyQuota: unreserved })
  if (possible >= 2 * runs) {
    const remedy = 'Deploy with a higher maxRuns if tables wait for their turn.'
    return warning(`${quota}, which is room for ${possible} runs, but the stack allows ${runs}`, remedy)
  }
  return ok(`${quota}, and the stack's ${plural(runs, 'run')} can take ${needed}`)
}

/** No call gives the account's limit. A function that exists shows only that the limit is no lower than its size. */
export function judgeMemory(largestMb: number): Verdict {
  if (largestMb >= DEFAULT_MEMORY_MB) return ok(`the account has a function of ${largestMb} MB, so the defaults fit`)
  const known = largestMb > 0 ? `its largest function has ${largestMb} MB` : 'it has no function to go by'
  return skipped(
    `AWS does not tell an account's limit, and ${known}; if a deployment fails on MemorySize, put "memorySize": 512 in firn.json`,
  )
}

export function judgeBootstrap(version: number | undefined): Verdict {
  const remedy = 'Run `npx cdk bootstrap`, unless your app uses a qualifier of its own.'
  if (version === undefined) return failed('CDK has not been bootstrapped in this account and region', remedy)
  if (version >= LEAST_BOOTSTRAP) return ok(`version ${version}`)
  return failed(`its version is ${version}, and a deployment needs ${LEAST_BOOTSTRAP}`, remedy)
}

export const checkQuota = (account: Account, stack?: StackRecord): Promise<Check> =>
  check('concurrency', undefined, async () => judgeQuota(await account.concurrencyQuota(), stack))

/** The checks that a stack passes by being there. */
export function checkFirstDeployment(account: Account): Promise<Check>[] {
  return [
    check('memory', undefined, async () => judgeMemory(await account.largestFunctionMb())),
    check('bootstrap', undefined, async () => judgeBootstrap(await account.bootstrapVersion())),
  ]
}
