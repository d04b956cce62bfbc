import dynalite from 'dynalite'
import { type Listening, listenOnLoopback } from '../../infra/local/servers.ts'

export type Dynalite = Listening

/** Starts an empty in-memory DynamoDB on a free loopback port. */
export function startDynalite(): Promise<Dynalite> {
  return listenOnLoopback(dynalite({ createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 }))
}
