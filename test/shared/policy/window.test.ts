import { expect, test } from 'vitest'
import { dailyWindow, nextOpening } from '../../../shared/policy/window.ts'

test.each([
  ['always', '2027-01-01T23:59:59Z', 'open'],
  ['01:00-05:00', '2027-01-01T00:59:59Z', '2027-01-01T01:00'],
  ['01:00-05:00', '2027-01-01T01:00:00Z', 'open'],
  ['01:00-05:00', '2027-01-01T05:00:00Z', '2027-01-02T01:00'],
  [' 1:00 – 5:00  Europe/Berlin ', '2027-01-01T12:00:00Z', '2027-01-02T00:00'],
  ['01:00-05:00 Europe/Berlin', '2027-07-01T12:00:00Z', '2027-07-01T23:00'],
  ['22:00-02:00 America/New_York', '2027-01-01T06:30:00Z', 'open'],
  ['22:00-24:00, 12:00-13:00 GMT+08:00', '2027-01-01T00:00:00Z', '2027-01-01T04:00'],
  // Berlin's clocks skip this hour on 28 March, and show it twice on 31 October.
  ['02:00-03:00 Europe/Berlin', '2027-03-27T12:00:00Z', '2027-03-29T00:00'],
  ['02:00-03:00 Europe/Berlin', '2027-10-31T01:30:00Z', 'open'],
])('the window "%s" at %s: %s', (text, now, expected) => {
  const opensMs = nextOpening(dailyWindow.parse(text), Date.parse(now))
  expect(opensMs === undefined ? 'open' : new Date(opensMs).toISOString().slice(0, 16)).toBe(expected)
})

test.each([
  '',
  '1-5',
  '01:00',
  '01:00-01:00',
  '25:00-05:00',
  '01:00-05:00 Berlin',
  '01:00-02:00 UTC, 03:00-04:00',
  '1:00-5:00 pm',
])('"%s" is no window', (text) => expect(dailyWindow.parse(text)).toBeUndefined())
