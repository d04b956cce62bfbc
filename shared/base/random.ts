import { randomUUID } from 'node:crypto'

export interface Random {
  uuid(): string
  /** Returns a number that is at least 0 and below 1. */
  fraction(): number
}

export const systemRandom: Random = {
  uuid: () => randomUUID(),
  fraction: () => Math.random(),
}
