// Reads resource policies, as far as the checks need. IAM's simulator takes none for a role.
import { matchesPattern } from '../scope.ts'
import { failed, ok, type Verdict, warning } from './check.ts'

type OneOrMore<T> = T | T[]

interface Statement {
  Sid?: string
  Effect: string
  Principal?: '*' | Record<string, OneOrMore<string>>
  Action?: OneOrMore<string>
  Resource?: OneOrMore<string>
  Condition?: Record<string, Record<string, OneOrMore<string | boolean>>>
}

const listOf = <T>(value: OneOrMore<T> | undefined): T[] => (value === undefined ? [] : ([value].flat() as T[]))

function statementsOn(policy: string | undefined, effect: 'Allow' | 'Deny', action: string): Statement[] {
  const isMeant = (pattern: string) => matchesPattern(pattern.toLowerCase(), action.toLowerCase())
  return listOf<Statement>(JSON.parse(policy || '{}').Statement).filter(
    ({ Effect, Action }) => Effect === effect && listOf(Action).some(isMeant),
  )
}

const principalsOf = ({ Principal = {} }: Statement): string[] =>
  Principal === '*' ? ['*'] : Object.values(Principal).flat()

/** Returns the principals that a policy allows an action, whatever its conditions. */
export function allowedBy(policy: string | undefined, action: string): string[] {
  return statementsOn(policy, 'Allow', action).flatMap(principalsOf)
}

/** The encryption that a write asks for. */
export interface WriteHeaders {
  algorithm?: string
  keyId?: string
}

const HEADERS: Record<string, keyof WriteHeaders> = {
  's3:x-amz-server-side-encryption': 'algorithm',
  's3:x-amz-server-side-encryption-aws-kms-key-id': 'keyId',
}

/** As in IAM, a negated operator and any with `IfExists` hold for a header that is absent. */
function holds(operator: string, wanted: string[], value: string | undefined): boolean {
  if (operator === 'Null') return wanted.includes(String(value === undefined))
  const isNegated = operator.includes('Not')
  if (value === undefined) return isNegated || operator.endsWith('IfExists')
  return wanted.some((pattern) => matchesPattern(pattern, value)) !== isNegated
}

/** Tells whether a statement denies a write for its headers. `maybe`: that also depends on who writes, or where. */
function denialBy(statement: Statement, folderArn: string, headers: WriteHeaders): 'yes' | 'maybe' | 'no' {
  const conditions = Object.entries(statement.Condition ?? {}).flatMap(([operator, keys]) =>
    Object.entries(keys).map(([key, values]) => ({ operator, header: HEADERS[key.toLowerCase()], values })),
  )
  const own = conditions.filter(({ header }) => header)
  const areMet = own.every(({ operator, header, values }) =>
    holds(operator, listOf(values).map(String), headers[header]),
  )
  const resources = listOf(statement.Resource)
  const coversAll = resources.some((pattern) => matchesPattern(pattern, `${folderArn}any/file`))
  const coversSome = resources.some((pattern) => pattern.startsWith(folderArn))
  if (own.length === 0 || !areMet || !(coversAll || coversSome)) return 'no'
  return coversAll && own.length === conditions.length && principalsOf(statement).includes('*') ? 'yes' : 'maybe'
}

/** Judges whether a bucket's policy refuses writes with these headers below `folderArn`, which ends with a slash. */
export function judgeBucketPolicy(policy: string | undefined, folderArn: string, headers: WriteHeaders): Verdict {
  const denials = statementsOn(policy, 'Deny', 's3:PutObject')
  const [certain, possible] = ['yes', 'maybe'].map((answer) =>
    denials.find((statement) => denialBy(statement, folderArn, headers) === answer),
  )
  const denial = certain ?? possible
  if (!denial) return ok("it demands no encryption header that firn's writes lack")
  const statement = denial.Sid ? `its statement ${denial.Sid}` : 'a statement'
  const demand = `for their encryption headers: ${JSON.stringify(denial.Condition)}`
  const remedy =
    'Give the stack the sseType and sseKey that the policy demands, and the command --sse-type and --sse-key.'
  if (certain) return failed(`${statement} denies firn's writes ${demand}`, remedy)
  return warning(`${statement} may deny firn's writes ${demand}`, remedy)
}
