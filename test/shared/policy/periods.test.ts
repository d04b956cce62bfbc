// The expected names are those of Paimon's TagPeriodHandler.
import { expect, test } from 'vitest'
import { formatInstant, parsePastTime } from '../../../shared/base/instant.ts'
import { timeZone } from '../../../shared/base/time-zone.ts'
import { closedPeriods, closingTime, periodName, periodNamed, periodsOf } from '../../../shared/policy/periods.ts'

const scheduleOf = (period, zone, delayMs = 0, formatter = 'with_dashes') => ({
  ...periodsOf(period, formatter),
  zone: timeZone.parse(zone),
  delayMs,
})
const lastClosed = (schedule, time, count = 1) =>
  closedPeriods(schedule, 0, Date.parse(time), count).map((start) => periodName(schedule, start))

test.each([
  ['daily', 'with_dashes', '2023-07-17'],
  ['daily', 'without_dashes', '20230717'],
  ['daily', 'without_dashes_and_spaces', '20230717'],
  ['hourly', 'with_dashes', '2023-07-18 12'],
  ['hourly', 'without_dashes', '20230718 12'],
  ['hourly', 'without_dashes_and_spaces', '2023071812'],
  ['two-hours', 'without_dashes', '2023-07-18 10'],
  [600_000, 'with_dashes', '202307181300'],
])('%s periods, %s: %s', (period, formatter, name) => {
  const schedule = scheduleOf(period, 'UTC', 0, formatter)
  expect(lastClosed(schedule, '2023-07-18T13:12Z')).toEqual([name])
  expect(periodName(schedule, periodNamed(schedule, name))).toBe(name)
})

test.each(['2023-02-30', '2023-7-18', '20230718', '2023-07-18x', 'main', ''])('"%s" names no day', (name) => {
  expect(periodNamed(periodsOf('daily', 'with_dashes'), name)).toBeUndefined()
})

test.each([
  ['hourly', 'America/New_York', '2026-03-08 01', '2026-03-08T07:00'],
  ['hourly', 'America/New_York', '2026-03-08 02', '2026-03-08T07:00'],
  ['hourly', 'America/New_York', '2026-11-01 00', '2026-11-01T05:00'],
  ['hourly', 'America/New_York', '2026-11-01 01', '2026-11-01T07:00'],
  ['daily', 'America/Sao_Paulo', '2018-11-03', '2018-11-04T03:00'],
  ['daily', 'America/Sao_Paulo', '2019-02-16', '2019-02-17T03:00'],
  ['daily', 'Asia/Kathmandu', '2026-01-01', '2026-01-01T18:15'],
  ['daily', 'GMT-03:30', '2026-01-01', '2026-01-02T03:30'],
  ['daily', '+8', '2026-01-01', '2026-01-01T16:00'],
])('%s in %s, %s closes at %s UTC', (period, zone, name, closes) => {
  const schedule = scheduleOf(period, zone)
  expect(formatInstant(closingTime(schedule, periodNamed(schedule, name)))).toBe(`${closes}:00.000Z`)
})

test('a period stays closed when the clocks go back', () => {
  const schedule = scheduleOf('hourly', 'America/New_York', 30 * 60_000)
  const closed = ['05:29', '05:30', '06:10', '07:30'].flatMap((time) => lastClosed(schedule, `2026-11-01T${time}Z`))
  expect(closed).toEqual(['2026-10-31 23', '2026-11-01 00', '2026-11-01 00', '2026-11-01 01'])
})

test('times are taken as people type them', () => {
  const parse = (text) => parsePastTime(text, Date.parse('2026-01-04T00:00Z'))
  const same = ['3d', '72 h', '2026-01-01', '2026-01-01 00:00', '2026-01-01T00:00:00.000Z', '2026-01-01T08:00+08:00']
  expect(new Set(same.map(parse))).toEqual(new Set([Date.UTC(2026, 0, 1)]))
  expect(['2026-02-30', '2026-13-01', '2026-01-01T25:00', '12345', 'yesterday'].map(parse)).toEqual(
    Array(5).fill(undefined),
  )
})
