// A table can be dropped at any moment of an evaluation or a run.
import { TableNotFoundError } from '../base/errors.ts'
import type { StepPorts } from './ports.ts'

/** Awaits the work, or gives undefined if the table has been dropped, which is not a failure. */
export async function unlessDropped<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work
  } catch (error) {
    if (error instanceof TableNotFoundError) return undefined
    throw error
  }
}

/** Gets access to a table's files, for a step that does not load the table first. Returns false if it was dropped. */
export async function openFiles({ catalog }: StepPorts, table: string): Promise<boolean> {
  return (await unlessDropped(Promise.resolve(catalog.openFiles?.(table)).then(() => true))) ?? false
}
