import { readdir } from 'node:fs/promises'
import { sep } from 'node:path'

/** The part of the write rule's event pattern that picks objects. */
export interface WritePattern {
  bucket: { name: string[] }
  object: { key: { suffix: string }[] }
}

/** Returns a function that gives an "Object Created" event for each matching file that is new since its last call. */
export function watchFolder(folder: string, pattern: WritePattern): () => Promise<string[]> {
  const seen = new Set<string>()
  return async () => {
    const keys = (await readdir(folder, { recursive: true }))
      .map((path) => path.replaceAll(sep, '/'))
      .filter((key) => !seen.has(key) && pattern.object.key.some(({ suffix }) => key.endsWith(suffix)))
    for (const key of keys) seen.add(key)
    return keys.map((key) =>
      JSON.stringify({
        source: 'aws.s3',
        'detail-type': 'Object Created',
        detail: { bucket: { name: pattern.bucket.name[0] }, object: { key } },
      }),
    )
  }
}
