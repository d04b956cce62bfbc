// Reads firn.json, which holds the options that every deployment has.
import { existsSync, readFileSync } from 'node:fs'
import { parse } from 'lossless-json'
import { messageOf } from '../shared/base/errors.ts'
import { checkSettings } from '../shared/policy/policy.ts'
import { isObject } from './construct/rules.ts'

const DEFAULT_PATH = 'firn.json'

/** Returns the file's options, with each of its `settings` as a key of its own. Only the default file may be missing. */
export function readSettingsFile(path?: string): Record<string, unknown> {
  if (path === undefined && !existsSync(DEFAULT_PATH)) return {}
  try {
    return parseSettings(readFileSync(path ?? DEFAULT_PATH))
  } catch (error) {
    throw new Error(`${path ?? DEFAULT_PATH}: ${messageOf(error)}`)
  }
}

function parseSettings(bytes: Uint8Array): Record<string, unknown> {
  const parsed = parseJson(decode(bytes))
  if (!isObject(parsed)) throw new Error('it must hold one object, such as {"bucket": "my-lake"}.')
  const { settings = {}, ...options } = parsed
  if (!isObject(settings)) throw new Error('settings must be an object, such as {"firn.expiry.older-than": "1d"}.')
  checkSettings(Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, String(value)])))
  const twice = Object.keys(settings).find((name) => name in options)
  if (twice) throw new Error(`${twice} is both in settings and beside it. Remove one.`)
  return { ...options, ...settings }
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch {
    throw new Error('it is not UTF-8. Save it in that encoding.')
  }
}

/** Unlike `JSON.parse`, this refuses a key that is given twice, where a second `exclude` would silently replace the first. */
function parseJson(text: string): unknown {
  try {
    return parse(text, null, Number)
  } catch (error) {
    const lineAt = (_: string, position: string) => `on line ${text.slice(0, Number(position)).split('\n').length}`
    throw new Error(`it is not valid JSON: ${messageOf(error).replace(/at position (\d+)/, lineAt)}.`)
  }
}
