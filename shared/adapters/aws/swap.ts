import type { FirnError } from '../../base/errors.ts'
import type { Swap } from '../pointers/pointers.ts'
import { hadNoEffect, isThrottled, isUnreachable } from './failures.ts'

/** Classifies the SDK's error from one attempt at a swap, where that is not a failed condition. */
export function failedSwap(cause: unknown, error: FirnError): Swap {
  if (!hadNoEffect(cause)) return { kind: 'unanswered', error }
  return { kind: isThrottled(cause) || isUnreachable(cause) ? 'busy' : 'refused', error }
}
