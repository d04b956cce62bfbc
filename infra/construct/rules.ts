// The rules prop: settings for the tables that match a pattern.
import { messageOf } from '../../shared/base/errors.ts'
import { checkSettings } from '../../shared/policy/policy.ts'
import type { Rule } from '../../shared/workflow/rules.ts'
import { checkPatterns } from './check-props.ts'

export interface FirnRule {
  /** One or more `db.table` patterns, as in `include`. */
  readonly tables: string | readonly string[]
  /** By property name, such as `firn.expiry.older-than`. */
  readonly settings: Readonly<Record<string, string>>
}

const FORM = '{"tables": "raw.*", "settings": {"firn.expiry.older-than": "1d"}}'

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** Checks the rules, and spells their patterns as the catalog does. */
export function resolveRules(
  rules: readonly FirnRule[],
  isPathBased: boolean,
  spell: (text: string) => string,
): Rule[] {
  if (!Array.isArray(rules)) throw new Error(`rules must be a list, such as [${FORM}].`)
  return rules.map((rule, i) => {
    try {
      const { tables, settings } = resolveRule(rule, isPathBased)
      return { tables: tables.map((pattern) => spell(pattern.trim())), settings }
    } catch (error) {
      throw new Error(`Rule ${i + 1} of rules: ${messageOf(error)}`)
    }
  })
}

function resolveRule(rule: FirnRule, isPathBased: boolean): Rule {
  const stray = isObject(rule) && Object.keys(rule).find((key) => key !== 'tables' && key !== 'settings')
  if (stray) throw new Error(`it has no key "${stray}". Write it as ${FORM}.`)
  if (!isObject(rule) || !isObject(rule.settings) || !rule.tables?.length) {
    throw new Error(`it needs tables and settings, as in ${FORM}.`)
  }
  const tables = [rule.tables].flat()
  checkPatterns('tables', tables, isPathBased)
  const joined = tables.find((pattern) => pattern.includes(','))
  if (joined) throw new Error(`"${joined}" is taken as one pattern. Write several as a list.`)
  const settings = Object.fromEntries(Object.entries(rule.settings).map(([name, value]) => [name, String(value)]))
  checkSettings(settings)
  return { tables, settings }
}
