import { UsageError } from '../../base/errors.ts'
import { LIMITS } from '../limits.ts'

export type Comparison = '=' | '!=' | '<' | '<=' | '>' | '>='

/** A filter with every NOT pushed down into its tests. A literal is text until its column's type is known. */
export type Filter<Test> = { op: 'and' | 'or'; operands: Filter<Test>[] } | { op: 'test'; test: Test }

export type NamedTest = { column: string } & (
  | { kind: Comparison | 'startsWith' | 'notStartsWith'; literal: string }
  | { kind: 'isNull' | 'notNull' }
)

interface Token {
  kind: 'word' | 'name' | 'text' | 'number' | 'symbol' | 'end'
  text: string
  offset: number
}

const TOKEN =
  /\s*(?:(?<text>'(?:[^'\\]|''|\\.)*'|"(?:[^"\\]|""|\\.)*")|(?<name>`(?:[^`]|``)*`)|(?<number>[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)(?:bd|[lsydf])?(?![\p{L}\d_])|(?<word>[\p{L}\d_]+)|(?<symbol><=|>=|<>|!=|==|[=<>(),.])|(?<end>$))/isuy
const COMPARISONS = new Map<string, Comparison>([
  ...(['=', '!=', '<', '<=', '>', '>='] as const).map((op) => [op, op] as const),
  ['==', '='],
  ['<>', '!='],
])
const OPPOSITE = {
  '=': '!=',
  '!=': '=',
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
  startsWith: 'notStartsWith',
  notStartsWith: 'startsWith',
  isNull: 'notNull',
  notNull: 'isNull',
} as const
const MIRRORED = { '=': '=', '!=': '!=', '<': '>', '<=': '>=', '>': '<', '>=': '<=' } as const
const LITERAL_PREFIXES = ['date', 'time', 'timestamp', 'timestamp_ntz', 'timestamp_ltz', 'x']

type Named = Filter<NamedTest>

function negate(filter: Named): Named {
  if (filter.op !== 'test') return { op: filter.op === 'and' ? 'or' : 'and', operands: filter.operands.map(negate) }
  return { op: 'test', test: { ...filter.test, kind: OPPOSITE[filter.test.kind] } as NamedTest }
}

function unquote(quoted: string): string {
  const quote = quoted[0]
  const escapes = quote === '`' ? /`(`)/g : new RegExp(`(?:${quote}(?=${quote})|\\\\(?=['"\\\\]))(.)`, 'g')
  return quoted.slice(1, -1).replace(escapes, '$1')
}

/** Parses a subset of Spark SQL: comparisons with literals, joined by AND, OR and NOT. */
class Parser {
  readonly #source: string
  readonly #tokens: Token[] = []
  #next = 0

  constructor(source: string) {
    this.#source = source
    for (let offset = 0; this.#tokens.at(-1)?.kind !== 'end'; offset = TOKEN.lastIndex) {
      TOKEN.lastIndex = offset
      const found = Object.entries(TOKEN.exec(source)?.groups ?? {}).find(([, text]) => text !== undefined)
      if (!found) throw this.#error(offset, 'a column, a literal or a comparison (is a quote left open?)')
      const [kind, text] = found as [Token['kind'], string]
      this.#tokens.push({ kind, text: kind === 'text' || kind === 'name' ? unquote(text) : text, offset })
    }
  }

  #error(offset: number, wanted: string): UsageError {
    const rest = this.#source.slice(offset).trim()
    return new UsageError(`the filter "${this.#source}" needs ${wanted} ${rest ? `at "${rest}"` : 'at its end'}`)
  }

  #fail(wanted: string): never {
    throw this.#error(this.#tokens[this.#next].offset, wanted)
  }

  #accept(keyword: string): boolean {
    const { kind, text } = this.#tokens[this.#next]
    const matches = (kind === 'word' || kind === 'symbol') && text.toLowerCase() === keyword
    if (matches) this.#next++
    return matches
  }

  #expect(keyword: string): void {
    if (!this.#accept(keyword)) this.#fail(keyword.toUpperCase())
  }

  whole(): Named {
    const filter = this.#joined('or', 0)
    return this.#tokens[this.#next].kind === 'end' ? filter : this.#fail('AND or OR')
  }

  #joined(op: 'and' | 'or', depth: number): Named {
    const operands: Named[] = []
    do operands.push(op === 'or' ? this.#joined('and', depth) : this.#term(depth))
    while (this.#accept(op))
    return operands.length === 1 ? operands[0] : { op, operands }
  }

  #term(depth: number): Named {
    if (depth > LIMITS.filterNesting) this.#fail(`at most ${LIMITS.filterNesting} levels of nesting`)
    if (this.#accept('not')) return negate(this.#term(depth + 1))
    if (this.#accept('(')) {
      const inner = this.#joined('or', depth + 1)
      this.#expect(')')
      return inner
    }
    const literal = this.#optionalLiteral()
    if (literal === undefined) return this.#predicate(this.#column())
    const kind = MIRRORED[this.#comparison() ?? this.#fail('a comparison')]
    return { op: 'test', test: { column: this.#column(), kind, literal } }
  }

  #column(): string {
    const path: string[] = []
    do {
      const { kind, text } = this.#tokens[this.#next]
      if (kind !== 'word' && kind !== 'name') this.#fail('a column name')
      path.push(text)
      this.#next++
    } while (this.#accept('.'))
    if (this.#tokens[this.#next].text === '(') this.#fail('a plain column, not a function call,')
    return path.join('.')
  }

  #comparison(): Comparison | undefined {
    return [...COMPARISONS].find(([symbol]) => this.#accept(symbol))?.[1]
  }

  #optionalLiteral(): string | undefined {
    const { kind, text } = this.#tokens[this.#next]
    const word = kind === 'word' ? text.toLowerCase() : ''
    if (LITERAL_PREFIXES.includes(word) && this.#tokens[this.#next + 1].kind === 'text') this.#next++
    else if (kind !== 'text' && kind !== 'number' && word !== 'true' && word !== 'false') return undefined
    return this.#tokens[this.#next++].text
  }

  #literal(): string {
    return this.#optionalLiteral() ?? this.#fail("a literal, such as 5, 'text' or '2026-01-31',")
  }

  #predicate(column: string, isNegated = false): Named {
    const test = (kind: Comparison | 'startsWith', literal: string): Named => ({
      op: 'test',
      test: { column, kind, literal },
    })
    const comparison = this.#comparison()
    if (comparison) return test(comparison, this.#literal())
    if (this.#accept('is')) {
      const kind = this.#accept('not') ? 'notNull' : 'isNull'
      this.#expect('null')
      return { op: 'test', test: { column, kind } }
    }
    if (!isNegated && this.#accept('not')) return negate(this.#predicate(column, true))
    if (this.#accept('between')) {
      const lower = test('>=', this.#literal())
      this.#expect('and')
      return { op: 'and', operands: [lower, test('<=', this.#literal())] }
    }
    if (this.#accept('in')) {
      const operands: Named[] = []
      this.#expect('(')
      do operands.push(test('=', this.#literal()))
      while (this.#accept(','))
      this.#expect(')')
      return { op: 'or', operands }
    }
    if (this.#accept('like')) {
      const pattern = /^((?:[^%_\\]|\\.)*)(%?)$/s.exec(this.#tokens[this.#next].text)
      if (!pattern) this.#fail("a prefix pattern, such as 'abc%',")
      this.#literal()
      return test(pattern[2] ? 'startsWith' : '=', pattern[1].replace(/\\(.)/gs, '$1'))
    }
    // A boolean column stands for itself.
    const { kind, text } = this.#tokens[this.#next]
    return kind === 'end' || /^(and|or|\))$/i.test(text) ? test('=', 'true') : this.#fail('a comparison')
  }
}

export function parseFilter(text: string): Filter<NamedTest> {
  if (text.length > LIMITS.filterLength) throw new UsageError(`a filter has at most ${LIMITS.filterLength} characters`)
  return new Parser(text).whole()
}
