import { FirnError } from '../../base/errors.ts'
import { errorName, explainFailure } from '../aws/failures.ts'

/** Awaits a call that needs the IAM action `right`, and explains its failure. */
export function ask<T>(right: string, call: Promise<T>): Promise<T> {
  return call.catch((cause) => {
    throw new FirnError(explainFailure(cause, right.split(':')[0].toUpperCase(), right), { cause })
  })
}

/** Like `ask`, but gives undefined for the errors with which the service says that there is no such thing. */
export function askIfThere<T>(right: string, call: Promise<T>, ...absent: string[]): Promise<T | undefined> {
  return ask(
    right,
    call.catch((error) => (absent.includes(errorName(error)) ? undefined : Promise.reject(error))),
  )
}
