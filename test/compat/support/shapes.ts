import { expect } from 'vitest'

/** The keys whose values are names that a program switches on. */
const ENUMS =
  /\.(kind|outcome|purpose|trigger|found|state|event|job|chores\[\]|Namespace|Name|Unit|Dimensions\[\]\[\])$/

/** Lists each key path in a JSON value with its type, or with its value where that is a name. */
export function shapeOf(value, path = '') {
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => shapeOf(item, `${path}[]`))]
  if (value === null) return [`${path}: null`]
  if (typeof value !== 'object') return [`${path}: ${ENUMS.test(path) ? JSON.stringify(value) : typeof value}`]
  return [`${path}: object`, ...Object.entries(value).flatMap(([key, item]) => shapeOf(item, `${path}.${key}`))]
}

/** Expects today's list to have everything in the release's, and names what it has lost. */
export function expectKept(released, current) {
  expect([...released], "the release's list").not.toEqual([])
  const kept = new Set(current)
  const lost = [...new Set(released)].filter((each) => !kept.has(each))
  expect(lost, 'the release has these, and today has not').toEqual([])
}
