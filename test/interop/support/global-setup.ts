import { runFolder } from './processes.ts'

/** Makes vitest's main process the owner of the run, so that the peers outlive each test file's worker. */
export function setup() {
  runFolder()
}
