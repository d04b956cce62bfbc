import { expiryOptions } from '../expiry/options.ts'
import { orphanOptions } from '../orphans/options.ts'
import type { Options } from './option.ts'

export const storageOptionGroups: Record<string, Options> = { Expiry: expiryOptions, Orphans: orphanOptions }
