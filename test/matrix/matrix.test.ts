// What can be checked of the matrix with no engine: how it judges answers, and that its page is complete and current.
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { PINS } from '../interop/support/install.ts'
import { recordChange, verdictOf, whyChanged, whyWrong, whyWrongAfterWrite } from './answers.ts'
import { ENGINES } from './engines/index.ts'
import { jobsFor, shortfallOf } from './jobs.ts'
import { cellsOf, disagreements, GRID, gridOf, PAGE } from './report.ts'
import { TABLES, tableFor } from './tables.ts'

const answer = (...rows) => ({ rows })

describe('an answer', () => {
  test('is wrong if it lacks a row or a value that was written', () => {
    const query = { expected: [{ id: 1, point: [7, 'x'] }] }
    expect(whyWrong(answer({ id: 1, point: { a: 7, b: 'x' }, unchecked: 2 }), query)).toBeUndefined()
    expect(whyWrong(answer({ id: 1, point: '+I[7, x]' }), query)).toBeUndefined()
    expect(whyWrong(answer({ id: 1, point: { a: null, b: null } }), query)).toMatch(/^point is/)
    expect(whyWrong(answer(), query)).toBe('0 rows instead of 1')
    expect(whyWrong({ error: 'no such codec' }, query)).toBe('no such codec')
  })

  test('has changed if any column has, or if it is now an error', () => {
    const before = answer({ id: 1, x: '0.0' })
    expect(whyChanged(answer({ id: 1, x: '0.0' }), before)).toBeUndefined()
    expect(whyChanged(answer({ id: 1, x: '-0.0' }), before)).toBe('x is "-0.0" instead of "0.0"')
    expect(whyChanged(answer({ id: 1 }), before)).toMatch(/^x is/)
    expect(whyChanged({ error: 'no such file' }, before)).toBe('no such file')
  })

  test('must have the new rows after a write, and the others as they were', () => {
    const judge = (...rows) =>
      whyWrongAfterWrite(answer(...rows), { expected: [{ id: 1 }, { id: 2 }] }, answer({ id: 1, x: 'a' }), [2])
    expect(judge({ id: 1, x: 'a' }, { id: 2, x: 'b' })).toBeUndefined()
    expect(judge({ id: 1, x: 'a' })).toBe('1 rows instead of 2')
    expect(judge({ id: 1, x: 'b' }, { id: 2, x: 'b' })).toMatch(/^x is/)
  })
})

describe('a cell', () => {
  const reasons = (count) => new Map(Array.from({ length: count }, (_, i) => [i, 'why']))
  const cell = (unread, broken, endedAtExpiry) => ({
    asked: 2,
    unread: reasons(unread),
    misread: new Map(),
    broken: reasons(broken),
    endedAtExpiry,
  })
  const grid = (failures, ...cells) =>
    gridOf([{ writer: 'W', table: { name: 't' }, cells, failures }], ['A', 'B'].slice(0, cells.length), String)

  test('is broken by one changed answer, whatever else is true of it', () => {
    const cells = [cell(0, 0), cell(1, 0), cell(2, 0), cell(0, 0, true), cell(1, 1), cell(0, 1, true)]
    expect(cells.map(verdictOf)).toEqual(['same', 'part', 'unread', 'expiry', 'BROKEN', 'BROKEN'])
  })

  test('says if a wrong answer changes, and is broken once a right one does or the reader fails', () => {
    function after(first, ...later) {
      const changed = { ...cell(0, 0), before: new Map([['q', first]]) }
      for (const each of later) recordChange(changed, { name: 'q', expected: [{ id: 1 }] }, each, 'why')
      return verdictOf(changed)
    }
    const [right, wrong, other] = [1, 2, 3].map((id) => answer({ id }))
    expect([after(wrong, right), after(wrong, other)]).toEqual(['misread', 'misread'])
    expect([after(right, wrong), after(wrong, right, wrong), after(wrong, { error: 'no' })]).toEqual(
      Array(3).fill('BROKEN'),
    )
  })

  test('fails if a job left a file alone or found nothing to do', () => {
    const [compact] = jobsFor({ compactsFirst: true })
    const shortfall = (report) => shortfallOf(compact, { filesAdded: 1, ...report }, { table: { idle: [] } })
    expect(shortfall({ filesRemoved: 3 })).toBeUndefined()
    expect(shortfall({ filesRemoved: 0 })).toMatch(/did not do its work/)
    expect(shortfall({ filesRemoved: 3, leftAlone: [{ subject: 'a.parquet', reason: 'odd' }] })).toMatch(/undone/)
    expect([...cellsOf(grid(['refused'], cell(0, 0), cell(2, 0))).values()]).toEqual(['FAILED', 'FAILED'])
  })

  test('must be on the page as it was found', () => {
    const page = grid([], cell(0, 0), cell(0, 0))
    expect(disagreements(grid([], cell(0, 0)), page, { isWhole: false })).toEqual([])
    expect(disagreements(grid([], cell(2, 0)), page, { isWhole: true })).toEqual([
      "W's t, read by A: unread, but the page has same",
      "W's t, read by B: not run, but the page has same",
    ])
  })
})

describe('the page', () => {
  const cells = cellsOf(readFileSync(PAGE, 'utf8').match(GRID)[0])

  test('has no cell that firn broke or failed', () => {
    expect(
      [...cells].filter(([, verdict]) => !['same', 'part', 'unread', 'misread', 'expiry'].includes(verdict)),
    ).toEqual([])
  })

  test("has every writer's tables and every reader, at the pinned versions", () => {
    function label({ name, title }) {
      // chdb's own versions are not ClickHouse's.
      if (title === 'ClickHouse') return `${title} ${(name + PINS[name][0]).match(/2\d\.\d+/)[0]}`
      return `${title} ${(name === 'flink' ? PINS.flinkSql[1] : PINS[name][0]).match(/[\d.]+$/)[0]}`
    }
    const wanted = ENGINES.filter(({ writer }) => writer).flatMap((writer) =>
      Object.keys(TABLES)
        .filter((table) => tableFor(writer, table))
        .flatMap((table) => ENGINES.map((reader) => `${label(writer)}'s ${table}, read by ${label(reader)}`)),
    )
    expect([...cells.keys()].map((cell) => cell.replace(', files left alone', ''))).toEqual(wanted)
  })
})
