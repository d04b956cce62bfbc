// Says why an orphan removal deletes nothing.
import { FirnError } from '../../base/errors.ts'
import { formatDuration, plural } from '../../base/quantities.ts'
import { type AgeLimit, describeAgeLimit } from '../../policy/age-limit.ts'
import { orphanOptions } from '../../policy/orphans.ts'
import type { DeletionReport } from '../cleanup/deleter.ts'
import { advising, agesBelow, type WhyNothing } from '../why-nothing.ts'
import type { Findings, YoungFiles } from './find.ts'

const DAY_MS = 86_400_000

export interface OrphanFacts extends Pick<Findings, 'filesListed' | 'filesTooYoung'> {
  young: YoungFiles
  olderThan: AgeLimit
  /** The start of the earliest rewrite that is running, whose outputs no age makes orphans. */
  rewritingFromMs: number
  automatic?: boolean
  nowMs: number
}

function remedyFor(ageMs: number, automatic: boolean | undefined): Omit<WhyNothing, 'cause' | 'reason'> {
  const { olderThan, allowRecent } = orphanOptions
  const [age] = agesBelow(ageMs)
  const isRecent = ageMs <= DAY_MS
  const flags = [
    automatic ? `--${olderThan.flag}` : '--older-than',
    age,
    ...(isRecent ? [`--${allowRecent.flag}`, 'true'] : []),
  ]
  const effect = `delete the oldest${isRecent ? ', which is safe only if no write that began before then is still running' : ''}`
  return {
    ...advising(flags, automatic ? 'maintain' : 'remove-orphans', effect),
    policy: { [olderThan.property]: age, ...(isRecent && { [allowRecent.property]: 'true' }) },
  }
}

async function whyTooYoung(facts: OrphanFacts): Promise<WhyNothing> {
  const { filesTooYoung, young, olderThan, rewritingFromMs, automatic, nowMs } = facts
  const subject = plural(filesTooYoung, 'unreferenced file')
  const settled = young.files.filter(({ modifiedMs = nowMs }) => modifiedMs < rewritingFromMs)
  if (settled.length === 0)
    return { cause: 'rewrite-running', reason: `a rewrite that is running may have written the ${subject}` }

  const objections: string[] = []
  const deletable = await young
    .vet(settled, (_, reason) => objections.push(reason))
    .catch((error) => {
      if (!(error instanceof FirnError)) throw error
      objections.push(error.message)
      return []
    })
  if (deletable.length === 0) {
    const reason = objections[0] ?? 'a writer has committed it meanwhile'
    return { cause: 'left-alone', reason: `the ${subject} would be left alone at any age: ${reason}` }
  }
  const ageMs = nowMs - deletable.reduce((oldest, { modifiedMs = nowMs }) => Math.min(oldest, modifiedMs), nowMs)
  const among = deletable.length === filesTooYoung ? subject : `${deletable.length} that could go, among ${subject},`
  return {
    cause: 'too-young',
    reason: `the oldest of ${among} is ${formatDuration(ageMs)} old, and older-than is ${describeAgeLimit(olderThan)}`,
    ...remedyFor(ageMs, automatic),
  }
}

export async function whyNoOrphans(
  facts: OrphanFacts,
  { filesLeftAlone, leftAlone }: DeletionReport,
): Promise<WhyNothing> {
  const young = facts.filesTooYoung > 0 ? await whyTooYoung(facts) : undefined
  if (young && (young.flags || filesLeftAlone === 0)) return young
  if (filesLeftAlone > 0)
    return {
      cause: 'left-alone',
      reason: `it left ${plural(filesLeftAlone, 'unreferenced file')} alone: ${leftAlone[0].reason}`,
    }
  return { cause: 'all-referenced', reason: 'the table refers to every file that is not hidden' }
}
