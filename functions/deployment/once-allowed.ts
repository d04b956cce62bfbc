import { setTimeout as sleep } from 'node:timers/promises'

const WAITS_MS = [1000, 2000, 4000, 8000, 15_000]

/** Repeats a call while it is denied, because IAM takes some seconds to spread a new policy. */
export async function onceAllowed<T>(call: () => Promise<T>): Promise<T> {
  for (const waitMs of WAITS_MS) {
    try {
      return await call()
    } catch (error) {
      if (!(error instanceof Error && error.name.startsWith('AccessDenied'))) throw error
      await sleep(waitMs)
    }
  }
  return call()
}
