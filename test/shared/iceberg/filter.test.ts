import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { UsageError } from '../../../shared/base/errors.ts'
import { bindFilter, fileMayMatch } from '../../../shared/iceberg/filter/match.ts'
import { MetricMap } from '../../../shared/iceberg/manifest/metric-map.ts'
import { applyTransform, parseTransform } from '../../../shared/iceberg/transforms.ts'
import { parseValue } from '../../../shared/iceberg/value-text.ts'
import { encodeValue } from '../../../shared/iceberg/values.ts'

const field = (id, name, kind, rest) => ({ id, name, required: false, type: { kind, ...rest } })
const schema = {
  fields: [
    field(1, 'n', 'int'),
    field(2, 'Country', 'string'),
    field(3, 'ts', 'timestamptz'),
    field(4, 'a place', 'struct', { fields: [field(5, 'ok', 'boolean')] }),
    field(6, 'tags', 'list', { fields: [field(7, 'element', 'string')] }),
  ],
}
const specBy = (sourceId, transform) => ({ id: 0, fields: [{ sourceId, transform: parseTransform(transform) }] })
const inPartition = (filter, sourceId, transform, value) =>
  fileMayMatch(bindFilter(schema, filter), specBy(sourceId, transform), { partition: [value] })

describe('a filter', () => {
  test.each([
    ["country = 'cn'", true],
    ['COUNTRY == "cn"', true],
    ["'cn' <> `Country`", false],
    ["country in ('de', 'cn') and n > 3", true],
    ["country not in ('de', 'cn')", false],
    ["not (country = 'de' or country is null)", true],
    ["country between 'a' and 'c'", false],
    ["country like 'c%'", true],
    ["country not like 'c%'", false],
    ["country = 'it''s' or country = 'it\\'s'", false],
    ['country is null or `a place`.ok', true],
  ])('%s on the partition cn', (filter, matches) => expect(inPartition(filter, 2, 'identity', 'cn')).toBe(matches))

  test.each([
    ["ts >= '2026-01-02' and ts < '2026-01-03'", ['2026-01-02']],
    ["ts <= TIMESTAMP '2026-01-02 00:00:00'", ['2026-01-01', '2026-01-02']],
    ["ts > '2026-01-02T23:59:59.999999Z'", ['2026-01-03']],
    ["ts = '2026-01-02 01:00:00+02:00'", ['2026-01-01']],
  ])('%s picks its days', (filter, days) => {
    const all = ['2026-01-01', '2026-01-02', '2026-01-03']
    expect(all.filter((day) => inPartition(filter, 3, 'day', parseValue({ kind: 'date' }, day)))).toEqual(days)
  })

  test.each(
    [
      ['', 'needs a column name at its end'],
      ["country = 'cn", 'is a quote left open?'],
      ['country = cn', "needs a literal, such as 5, 'text'"],
      ['n = 1 n = 2', 'needs AND or OR at "n = 2"'],
      ['(n = 1', 'needs )'],
      ['day(ts) = 1', 'not a function call'],
      ["country like '%n'", 'a prefix pattern'],
      ['contry = 1', 'The table has: n, Country, ts, a place.ok'],
      ["n = 'x'", 'compares "n", of type int, with "x"'],
      ["tags.element = 'x'", 'outside lists and maps'],
      ['('.repeat(5000), 'levels of nesting'],
    ].map(([filter, message]) => ({ filter, message })),
  )('is refused with: $message', ({ filter, message }) => {
    expect(() => bindFilter(schema, filter)).toThrow(UsageError)
    expect(() => bindFilter(schema, filter)).toThrow(message)
  })

  test('never rules out a file that has a matching row, under any transform or bounds', () => {
    const small = fc.integer({ min: -12, max: 12 })
    const tests = {
      '=': (a, b) => a === b,
      '!=': (a, b) => a !== b,
      '<': (a, b) => a < b,
      '<=': (a, b) => a <= b,
      '>': (a, b) => a > b,
      '>=': (a, b) => a >= b,
    }
    const transforms = fc.constantFrom('identity', 'bucket[3]', 'truncate[5]', 'void')
    const type = { kind: 'int' }
    let ruledOut = 0
    const property = fc.property(
      fc.array(small, { minLength: 1 }),
      transforms,
      fc.constantFrom(...Object.keys(tests)),
      small,
      fc.boolean(),
      (drawn, transform, op, literal, negated) => {
        const partitionOf = (value) => applyTransform(parseTransform(transform), type, value)
        const values = drawn.filter((value) => partitionOf(value) === partitionOf(drawn[0]))
        const [lowerBounds, upperBounds] = [Math.min, Math.max].map((pick) =>
          MetricMap.ofBounds([[1, encodeValue(type, pick(...values))]]),
        )
        const filter = bindFilter(schema, `${negated ? 'not' : ''} n ${op} ${literal}`)
        if (
          fileMayMatch(filter, specBy(1, transform), { partition: [partitionOf(values[0])], lowerBounds, upperBounds })
        )
          return
        ruledOut++
        expect(values.filter((value) => tests[op](value, literal) !== negated)).toEqual([])
      },
    )
    fc.assert(property, { seed: 3, numRuns: 3000 })
    expect(ruledOut).toBeGreaterThan(800)
  })
})
