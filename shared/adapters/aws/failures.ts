import { messageOf } from '../../base/errors.ts'

interface SdkError {
  name?: string
  code?: string
  address?: string
  port?: number
  hostname?: string
  errors?: SdkError[]
  $metadata?: { httpStatusCode?: number; attempts?: number }
}

const BAD_CREDENTIALS = [
  'InvalidAccessKeyId',
  'SignatureDoesNotMatch',
  'InvalidToken',
  'UnrecognizedClientException',
  'InvalidSignatureException',
  'IncompleteSignatureException',
]
const THROTTLED = [
  'ProvisionedThroughputExceededException',
  'ThrottlingException',
  'RequestLimitExceeded',
  'TransactionConflictException',
  'SlowDown',
]
const NO_CONNECTION = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN']

const fieldsOf = (error: unknown): SdkError => error ?? {}

export const errorName = (error: unknown): string => fieldsOf(error).name ?? ''
export const statusOf = (error: unknown): number | undefined => fieldsOf(error).$metadata?.httpStatusCode
export const wasRetried = (error: unknown): boolean => (fieldsOf(error).$metadata?.attempts ?? 1) > 1
export const isThrottled = (error: unknown): boolean => THROTTLED.includes(errorName(error))
export const isUnreachable = (error: unknown): boolean => NO_CONNECTION.includes(fieldsOf(error).code ?? '')

/** Tells whether the service does not know the credentials, or does not let them do this. */
export function isAboutCredentials(error: unknown): boolean {
  const name = errorName(error)
  if (name === 'RequestTimeTooSkewed') return false
  return BAD_CREDENTIALS.includes(name) || name.startsWith('ExpiredToken') || statusOf(error) === 403
}

/** Tells whether the request, in all of the SDK's attempts, has had no effect and will have none. */
export function hadNoEffect(error: unknown): boolean {
  if (wasRetried(error)) return false
  const status = statusOf(error) ?? 0
  const turnedDown = (status >= 300 && status < 500 && status !== 408) || status === 501
  return turnedDown || isUnreachable(error) || errorName(error) === 'CredentialsProviderError'
}

/** Says what to grant, if a denial is Lake Formation's. More rights in IAM alone would not help. */
export function lakeFormationRemedy(denial: string): string | undefined {
  if (!/Lake ?Formation/i.test(denial)) return undefined
  const grant =
    "in Lake Formation, grant firn's role DESCRIBE on the database, and ALTER, SELECT, INSERT and DELETE on the table with no column or row filter"
  if (!/credentials|GetDataAccess/i.test(denial)) return grant
  return `${grant}. For its keys, also allow lakeformation:GetDataAccess and turn on full table access for external engines, or use your own with --no-vended-credentials`
}

/** Says in one line what went wrong and what to change. `permission` names the IAM actions that the call needs. */
export function explainFailure(error: unknown, service: string, permission: string): string {
  const name = errorName(error)
  const message = messageOf(error).replace(/\s+/g, ' ').trim()
  if (name === 'CredentialsProviderError') {
    return `no usable AWS credentials (${message}); set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`
  }
  if (message.includes('Region is missing')) return 'no AWS region is set; set AWS_REGION'
  if (name.startsWith('ExpiredToken')) return 'the AWS credentials have expired; sign in again or renew them'
  if (BAD_CREDENTIALS.includes(name)) {
    return `${service} does not accept the credentials (${name}); check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`
  }
  if (name === 'RequestTimeTooSkewed') return `this machine's clock is too far from ${service}'s; set it right`
  if (name.startsWith('AccessDenied') || statusOf(error) === 403) {
    const detail = name.startsWith('AccessDenied') ? ` (${message})` : ''
    const remedy = lakeFormationRemedy(message) ?? `check that the credentials are right and allow ${permission}`
    return `access denied${detail}; ${remedy}`
  }
  if (isThrottled(error))
    return `${service} keeps throttling requests (${name}); try again later, or raise its capacity`
  if (statusOf(error) === undefined && (fieldsOf(error).code !== undefined || name === 'TimeoutError')) {
    return `cannot reach ${service}${addressOf(error)} (${fieldsOf(error).code ?? 'timed out'}); check the network, the region and the endpoint (AWS_ENDPOINT_URL)`
  }
  const status = statusOf(error)
  return status === undefined ? message : `${service} answered ${status} (${name}: ${message})`
}

function addressOf(error: unknown): string {
  const { hostname, address, port } = fieldsOf(error).errors?.[0] ?? fieldsOf(error)
  if (hostname) return ` at ${hostname}`
  return address ? ` at ${address}:${port}` : ''
}
