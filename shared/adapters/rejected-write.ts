import { FileError } from '../base/errors.ts'

/** The store refused a write, so unlike after a timeout, nothing of it is still in flight. */
export class RejectedWriteError extends FileError {
  override name = 'RejectedWriteError'
}
