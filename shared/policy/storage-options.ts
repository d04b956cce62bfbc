import { expiryOptions } from './expiry.ts'
import type { Options } from './option.ts'
import { orphanOptions } from './orphans.ts'

export const storageOptionGroups: Record<string, Options> = { Expiry: expiryOptions, Orphans: orphanOptions }
