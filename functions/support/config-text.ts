// The two forms of `FIRN_CONFIG`: the configuration as JSON, or compressed, because Lambda's environment holds only 4 KB.
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib'
import type { FunctionConfig } from './config.ts'

export interface PackedConfig {
  /** The JSON, with a gap for each of `names`, in Brotli and base64. */
  packed: string
  /** The names that CloudFormation fills in, which are unknown when the rest is compressed. */
  names: string[]
}

/** `JSON.stringify` escapes this character, so no text of the operator's can be taken for a gap. */
const GAP = '\0'

/** Compresses the configuration, apart from whatever `unresolved` matches. */
export function packConfig(config: FunctionConfig, unresolved: RegExp): PackedConfig {
  const json = JSON.stringify(config)
  const names = [...new Set(json.match(unresolved))]
  const gapped = json.replace(unresolved, (name) => GAP + names.indexOf(name) + GAP)
  return { packed: brotliCompressSync(gapped).toString('base64'), names }
}

export function parseConfig(text: string): FunctionConfig {
  const parsed: FunctionConfig | PackedConfig = JSON.parse(text)
  if (!('packed' in parsed)) return parsed
  const parts = brotliDecompressSync(Buffer.from(parsed.packed, 'base64')).toString().split(GAP)
  const filled = parts.map((part, i) => (i % 2 ? JSON.stringify(parsed.names[Number(part)]).slice(1, -1) : part))
  return JSON.parse(filled.join(''))
}
