import type { Options } from './option.ts'

export const historyOptionGroups: Record<string, Options> = {}
