import { UsageError } from '../../base/errors.ts'

export interface Address {
  host: string
  port: number
}

const URI = /^thrift:\/\/(?:\[([\da-f:]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i
const DEFAULT_PORT = 9083

/** Parses `hive.metastore.uris`: one or more addresses, with commas between them. */
export function parseMetastoreUris(uris: string): Address[] {
  return uris.split(',').map((uri) => {
    const match = URI.exec(uri.trim())
    const port = Number(match?.[3] ?? DEFAULT_PORT)
    if (match && port <= 65_535) return { host: match[1] ?? match[2], port }
    throw new UsageError("a Hive metastore's address is written thrift://host:port, with commas between several")
  })
}
