import { manifestOptions } from '../manifests/options.ts'
import { tagOptions } from '../tags/options.ts'
import type { Options } from './option.ts'

export const historyOptionGroups: Record<string, Options> = {
  Manifests: manifestOptions,
  'Automatic tags': tagOptions,
}
