/** Delivers each JSON message at least once, in any order, after the queue's own delay. */
export interface Queue {
  /** Where another process can reach it. */
  readonly address?: string
  /** Throws unless every message was accepted. `delaySeconds` replaces the queue's own delay. */
  send(messages: readonly unknown[], options?: { delaySeconds?: number }): Promise<void>
}
