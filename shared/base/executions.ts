export interface Executions {
  /** Starts the workflow once for each name, however often it is asked. It may have started even if this throws. */
  start(name: string, input: unknown): Promise<void>
}
