import type { TableListing } from '../base/catalog.ts'
import { FirnError } from '../base/errors.ts'

/** The catalog knows who is asking, and does not allow it. */
export class DeniedError extends FirnError {
  override name = 'DeniedError'
}

/** One namespace that is closed to firn must not hide the others. If all are closed, that is an error. */
export async function* listOpenNamespaces<Namespace>(
  namespaces: AsyncIterable<Namespace> | Iterable<Namespace>,
  tablesIn: (namespace: Namespace) => AsyncIterable<TableListing>,
): AsyncIterable<TableListing> {
  let denial: DeniedError | undefined
  let anyOpen = false
  for await (const namespace of namespaces) {
    try {
      yield* tablesIn(namespace)
      anyOpen = true
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error
      denial = error
    }
  }
  if (denial && !anyOpen) throw denial
}
