import { readdir, stat } from 'node:fs/promises'
import { join, sep } from 'node:path'

/** The part of a write rule's event pattern that picks objects. */
export interface WritePattern {
  bucket: { name: string[] }
  object: { key: { suffix: string }[]; size?: [{ numeric: ['>=', number] }] }
}

/** Returns a function that gives an "Object Created" event for each matching file that is new since its last call. */
export function watchFolder(bucket: string, folder: string, patterns: WritePattern[]): () => Promise<string[]> {
  const own = patterns.filter((pattern) => pattern.bucket.name.includes(bucket))
  const seen = new Set<string>()
  return async () => {
    const events: string[] = []
    for (const path of await readdir(folder, { recursive: true })) {
      const key = path.replaceAll(sep, '/')
      const pattern = own.find(({ object }) => object.key.some(({ suffix }) => key.endsWith(suffix)))
      if (!pattern || seen.size === seen.add(key).size) continue
      const { size } = await stat(join(folder, path)).catch(() => ({ size: 0 }))
      if (size < (pattern.object.size?.[0].numeric[1] ?? 0)) continue
      const detail = { bucket: { name: bucket }, object: { key, size } }
      events.push(JSON.stringify({ source: 'aws.s3', 'detail-type': 'Object Created', detail }))
    }
    return events
  }
}
