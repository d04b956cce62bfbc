import { DamagedFileError } from './errors.ts'

/** Far beyond any real file, and so treated like a damaged one. `limit` completes "firn's limit of …". */
export class OverLimitError extends DamagedFileError {
  override name = 'OverLimitError'

  constructor(location: string, limit: string) {
    super(location, limit)
    this.message = `${location}: the file passes firn's limit of ${limit}`
  }
}
