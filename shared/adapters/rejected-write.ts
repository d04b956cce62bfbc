import { FileError } from '../base/errors.ts'

/** The store turned a write down, so unlike after a timeout, nothing of it is still on its way. */
export class RejectedWriteError extends FileError {
  override name = 'RejectedWriteError'
}
