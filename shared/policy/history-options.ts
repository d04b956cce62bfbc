import { manifestOptions } from './manifests.ts'
import type { Options } from './option.ts'
import { tagOptions } from './tags.ts'

export const historyOptionGroups: Record<string, Options> = {
  Manifests: manifestOptions,
  'Automatic tags': tagOptions,
}
