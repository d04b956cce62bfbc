import { expect, test } from 'vitest'
import { withRun } from '../../functions/support/streaks.ts'

const after = (runs) =>
  runs.reduce((streaks, run, i) => withRun(streaks, { id: `${i}`, failed: false, filesWaiting: 0, ...run }), undefined)
const growthAfter = (...waiting) => after(waiting.map((filesWaiting) => ({ filesWaiting })))?.growth
const failed = { failed: true }

test('failures count until a run succeeds, and a replayed run counts once', () => {
  const thrice = after([failed, failed, failed])
  expect(thrice.failures).toBe(3)
  expect(withRun(thrice, thrice.last)).toBe(thrice)
  expect(after([failed, failed, {}])).toBeUndefined()
  expect(after([failed, { filesWaiting: 9 }, failed]).failures).toBe(1)
})

test('a backlog counts while it does not shrink, however large it is', () => {
  expect(growthAfter(100, 200, 200, 300)).toBe(3)
  expect(growthAfter(9000, 8000, 7000, 6000)).toBe(0)
  expect(growthAfter(100, 200, 150, 160)).toBe(1)
  expect(growthAfter(100, 200, 0)).toBeUndefined()
})
