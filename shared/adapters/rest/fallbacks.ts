// Where neither the catalog's access nor firn's own is known to reach a file, both are tried. Only to read or list.
import { ColdFileError } from '../../base/cold-storage.ts'
import { FileError, ListingRefusedError, MissingFileError, messageOf } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { overriding } from '../../base/overriding.ts'
import { errorName } from '../aws/failures.ts'

/**
 * Returns `own`, reading through `other` where that is the one that works. Only the store that is asked first can say
 * that a file is absent, since the two may be different servers.
 */
export function readingFromEither(
  own: ObjectStore,
  other: ObjectStore,
  { prefersOther }: { prefersOther: boolean },
): ObjectStore {
  let order = prefersOther ? [other, own] : [own, other]

  async function fromEither<T>(location: string, read: (store: ObjectStore) => Promise<T>): Promise<T> {
    const [first, second] = order
    try {
      return await read(first)
    } catch (cause) {
      if (cause instanceof MissingFileError || cause instanceof ColdFileError) throw cause
      try {
        const found = await read(second)
        if (found === undefined) throw new MissingFileError(location)
        order = [second, first]
        return found
      } catch (error) {
        if (error instanceof ColdFileError) throw error
        const [problem, next] = [cause, error].map((each) => messageOf(each).replace(`${location}: `, ''))
        const whose = second === own ? 'your own' : "the catalog's"
        throw new FileError(location, problem === next ? problem : `${problem}. With ${whose} access: ${next}`, {
          cause,
        })
      }
    }
  }

  return overriding(own, {
    read: (location, ...rest) => fromEither(location, (store) => store.read(location, ...rest)),
    readRange: (location, ...rest) => fromEither(location, (store) => store.readRange(location, ...rest)),
    stat: (location) => fromEither(location, (store) => store.stat(location)),
  })
}

/** Returns `signed`, listing with firn's own keys where the signer will not sign a listing, as Nessie's never does. */
export function listingWithOwnKeys(signed: ObjectStore, openOwn: () => Promise<ObjectStore>): ObjectStore {
  let own: Promise<ObjectStore> | undefined
  let hasNoKeys = false

  async function* fromEither<T>(list: (store: ObjectStore) => AsyncIterable<T>): AsyncIterable<T> {
    let hasBegun = false
    async function* from(store: ObjectStore): AsyncIterable<T> {
      for await (const item of list(store)) {
        hasBegun = true
        yield item
      }
    }
    try {
      yield* from(signed)
    } catch (refusal) {
      if (hasBegun || hasNoKeys || !(refusal instanceof ListingRefusedError)) throw refusal
      try {
        own ??= openOwn()
        yield* from(await own)
      } catch (error) {
        // The search for keys can take seconds.
        hasNoKeys = error instanceof FileError && errorName(error.cause) === 'CredentialsProviderError'
        throw hasBegun ? error : refusal
      }
    }
  }

  return overriding(signed, {
    list: (folder, options) => fromEither((store) => store.list(folder, options)),
    listFolders: (folder) => fromEither((store) => store.listFolders(folder)),
  })
}
