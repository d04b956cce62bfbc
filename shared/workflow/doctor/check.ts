import { messageOf } from '../../base/errors.ts'

export interface Verdict {
  /** `skipped`: the check could not be made. `warning`: it may be trouble, or may become so. */
  status: 'ok' | 'warning' | 'failed' | 'skipped'
  /** What was found, or why nothing could be. */
  detail: string
  /** Present for every failure and warning. */
  remedy?: string
}

export interface Check extends Verdict {
  /** The kind of check, such as `bucket-events`. */
  name: string
  /** Which bucket, rule or function, where there can be several. */
  subject?: string
}

export const ok = (detail: string): Verdict => ({ status: 'ok', detail })
export const skipped = (detail: string): Verdict => ({ status: 'skipped', detail })
export const warning = (detail: string, remedy: string): Verdict => ({ status: 'warning', detail, remedy })
export const failed = (detail: string, remedy: string): Verdict => ({ status: 'failed', detail, remedy })

/** CloudFormation compares templates, so a plain deployment does not undo a change made by hand. */
export const RESTORE =
  'Restore it as the template has it, or destroy the stack and deploy it again on the same buckets and tables.'

/** Makes a check. If its facts cannot be had it is skipped, and the other checks go on. */
export async function check(name: string, subject: string | undefined, judge: () => Promise<Verdict>): Promise<Check> {
  return { name, subject, ...(await judge().catch((error) => skipped(messageOf(error)))) }
}
