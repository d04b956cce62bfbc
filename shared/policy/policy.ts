import { UsageError } from '../base/errors.ts'
import type { Properties } from '../iceberg/properties.ts'
import { compactionOptions } from './compaction.ts'
import { expiryOptions } from './expiry.ts'
import { manifestOptions } from './manifests.ts'
import { type Options, parseSetting } from './option.ts'
import { orphanOptions } from './orphans.ts'
import { tableOptions } from './table.ts'
import { tagOptions } from './tags.ts'
import { writerOptions } from './writers.ts'

/** Every setting that firn has, under the headings of the reference page. */
export const optionGroups: Record<string, Options> = {
  Table: tableOptions,
  Compaction: compactionOptions,
  Writers: writerOptions,
  Expiry: expiryOptions,
  Orphans: orphanOptions,
  Manifests: manifestOptions,
  'Automatic tags': tagOptions,
}

const byProperty = new Map(
  Object.values(optionGroups).flatMap((group) => Object.values(group).map((option) => [option.property, option])),
)

export function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j)
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1]
    for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + Number(a[i] !== b[j])))
    row = next
  }
  return row[b.length]
}

function nearestName(name: string): string {
  const ending = name.slice(name.indexOf('.') + 1).toLowerCase()
  const distance = (known: string): number =>
    known.endsWith(`.${ending}`) ? 0 : editDistance(name.toLowerCase(), known)
  return [...byProperty.keys()].reduce((best, known) => (distance(known) < distance(best) ? known : best))
}

/** Throws on an unknown name or a bad value among the stack's settings. */
export function checkSettings(settings: Record<string, string>): void {
  for (const [name, text] of Object.entries(settings)) {
    const option = byProperty.get(name)
    if (!option) throw new UsageError(`there is no setting ${name}; the nearest is ${nearestName(name)}`)
    if (option.tableOnly) throw new UsageError(`${name} can only be a table property`)
    parseSetting(option.kind, `the setting ${name}`, text)
  }
}

/** Returns a warning for each unknown `firn.` table property. */
export function propertyWarnings(properties: Properties): string[] {
  return [...properties.keys()]
    .filter((name) => /^\s*firn\./i.test(name) && !byProperty.has(name))
    .map((name) => `the table property ${name} is unknown and has no effect; the nearest is ${nearestName(name)}`)
}
