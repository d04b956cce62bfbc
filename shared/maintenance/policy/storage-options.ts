import type { Options } from './option.ts'

export const storageOptionGroups: Record<string, Options> = {}
