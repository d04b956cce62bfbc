import { DamagedFileError } from './errors.ts'

/** A file far larger than any real one, which is treated as damaged. `limit` completes "firn's limit of …". */
export class OverLimitError extends DamagedFileError {
  override name = 'OverLimitError'

  constructor(location: string, limit: string) {
    super(location, limit)
    this.message = `${location}: the file passes firn's limit of ${limit}`
  }
}
