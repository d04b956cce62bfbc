/** Delivers each JSON message at least once, in any order, after the queue's own delay. */
export interface Queue {
  /** The address at which another process can reach it. */
  readonly address?: string
  /** Sends messages, and throws unless all were accepted. `delaySeconds` replaces the queue's own delay. */
  send(messages: readonly unknown[], options?: { delaySeconds?: number }): Promise<void>
}
