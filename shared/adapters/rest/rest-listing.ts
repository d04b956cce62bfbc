import type { ListingOptions, TableListing } from '../../base/catalog.ts'
import { listNamespaceTables } from '../listing.ts'
import { joinName } from '../table-name.ts'
import { isCatalogError, jsonIn } from './http.ts'
import type { Call, RestClient } from './rest-client.ts'

interface Page {
  namespaces: string[][]
  identifiers: { name: string }[]
  'next-page-token': string | null
}

/** How servers say that a namespace is gone, or that they have only one level. */
const NO_CHILDREN = [400, 404, 406, 501]

export async function namespacePath(client: RestClient, namespace: string[]): Promise<string> {
  return `namespaces/${encodeURIComponent(namespace.join((await client.routes()).separator))}`
}

async function* pagesOf(
  client: RestClient,
  path: string,
  { query, doing, emptyOn }: { query?: Call['query']; doing: string; emptyOn: number[] },
): AsyncIterable<Partial<Page>> {
  // An empty token tells the server that firn can take pages.
  const tokens = new Set([''])
  for (const pageToken of tokens) {
    const answer = await client.call(path, { query: { ...query, pageToken } })
    // Deletion goes by the listing, so only the catalog itself can say that there is nothing.
    if (emptyOn.includes(answer.status) && (isCatalogError(answer) || answer.status === 403)) return
    const page = jsonIn<Page>(answer)
    if (answer.status !== 200 || !page) throw client.failure(answer, doing)
    yield page
    tokens.add(page['next-page-token'] ?? '')
  }
}

async function* namespacesIn(client: RestClient, parent: string[], options: ListingOptions): AsyncIterable<string[]> {
  const isRoot = parent.length === 0
  const query = { parent: isRoot ? undefined : parent.join((await client.routes()).separator) }
  const emptyOn = isRoot ? [] : [...NO_CHILDREN, ...(options.skipClosed ? [403] : [])]
  const pages = pagesOf(client, 'namespaces', { query, doing: 'list namespaces', emptyOn })
  for await (const { namespaces = [] } of pages) {
    for (const namespace of namespaces) {
      // A server that ignores `parent` gives the top level again.
      const isChild = namespace.length > parent.length && parent.every((level, i) => level === namespace[i])
      if (!isChild || options.wantsNamespace?.(joinName(namespace)) === false) continue
      yield namespace
      yield* namespacesIn(client, namespace, options)
    }
  }
}

export function listRestTables(client: RestClient, options: ListingOptions): AsyncIterable<TableListing> {
  const seen = new Set<string>()
  return listNamespaceTables(namespacesIn(client, [], options), options, async function* (namespace) {
    const path = `${await namespacePath(client, namespace)}/tables`
    if (seen.has(path)) return
    seen.add(path)
    const doing = `list the tables in ${joinName(namespace)}`
    for await (const { identifiers = [] } of pagesOf(client, path, { doing, emptyOn: [404] })) {
      for (const { name } of identifiers) yield { name: joinName([...namespace, name]) }
    }
  })
}
