// Walks JSON lines without building their values. `JSON.parse` would round long numbers, and hide a repeated key.
import { endOfString } from '../../../base/json-text.ts'
import type { Block } from './blocks.ts'
import { CellError, shown } from './cells.ts'

const codes = (chars: string): number[] => [...chars].map((char) => char.charCodeAt(0))
export const [OBJECT, ARRAY, STRING, NULL] = codes('{["n')
const [SPACE, TAB, CR, LF, COMMA, COLON, MINUS, POINT, ZERO, NINE] = codes(' \t\r\n,:-.09')
/** In ASCII, each closing bracket comes two after its opening one. */
const CLOSING = 2
const END_OF_LINE = -1
/** With the words that Python writes for floats that JSON lacks. */
const WORD = /true|false|null|NaN|-?Infinity|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y
export const MAX_DEPTH = 100

export class JsonScanner {
  text = ''
  at = 0
  /** The number of the line that is being read, or that comes next. */
  line = 1
  #lineEnd = 0
  /** The first one that is not before the last string. */
  #backslash = -1

  /** Calls `readRow` at each object of the block. A line may have several, one after another or in an array. */
  eachRow({ text, newline }: Block, readRow: () => void): void {
    this.text = text
    this.#backslash = -1
    const row = (): void => (this.peek() === OBJECT ? readRow() : this.fail('an object'))
    for (this.at = 0; this.at < text.length; this.at = this.#lineEnd + 1, this.line++) {
      const lineEnd = text.indexOf(newline, this.at)
      this.#lineEnd = lineEnd < 0 ? text.length : lineEnd
      for (let next = this.peek(); next !== END_OF_LINE; next = this.peek()) {
        if (next !== ARRAY) row()
        else for (let hasItem = this.open(); hasItem; hasItem = this.hasMore(ARRAY)) row()
      }
    }
  }

  /** Calls `read` for a text that is one value. */
  only(text: string, read: () => void): void {
    this.text = text
    this.at = 0
    this.#lineEnd = text.length
    this.#backslash = -1
    read()
    if (this.peek() !== END_OF_LINE) this.fail('nothing more')
  }

  /** Skips spaces, and returns the next character's code. */
  peek(): number {
    for (; this.at < this.#lineEnd; this.at++) {
      const code = this.text.charCodeAt(this.at)
      if (code !== SPACE && code !== TAB && code !== CR && code !== LF) return code
    }
    return END_OF_LINE
  }

  fail(needed: string): never {
    if (this.peek() === END_OF_LINE)
      throw new CellError('the line ends inside a value. The file is cut off, or does not have each object on one line')
    const found = this.text.slice(this.at, Math.min(this.#lineEnd, this.at + 20))
    throw new CellError(`it is not JSON lines: ${needed} is needed at ${shown(found)}`)
  }

  /** Enters the object or array that comes next, and tells whether it has anything in it. */
  open(): boolean {
    const closing = this.text.charCodeAt(this.at++) + CLOSING
    if (this.peek() !== closing) return true
    this.at++
    return false
  }

  /** Passes a comma, or else the end of the object or array. */
  hasMore(opening: number): boolean {
    const next = this.peek()
    if (next !== COMMA && next !== opening + CLOSING) this.fail(`a comma or ${String.fromCharCode(opening + CLOSING)}`)
    this.at++
    return next === COMMA
  }

  /** Passes exactly this text, if it comes next. */
  accept(expected: string): boolean {
    if (!this.text.startsWith(expected, this.at)) return false
    this.at += expected.length
    return true
  }

  /** Reads a key and its colon. */
  key(): string {
    if (this.peek() !== STRING) this.fail('a key in double quotes')
    const key = this.string()
    if (this.peek() !== COLON) this.fail('a colon')
    this.at++
    return key
  }

  string(): string {
    const start = this.at
    return this.passString() ?? this.text.slice(start + 1, this.at - 1)
  }

  /** Passes a string. Returns its value only if it has escapes: any other is the text between the quotes. */
  passString(): string | undefined {
    const { text, at: start } = this
    let end = text.indexOf('"', start + 1)
    if (this.#backslash < start) this.#backslash = text.indexOf('\\', start) >>> 0
    const hasEscapes = this.#backslash < end
    if (hasEscapes) end = endOfString(text, start) - 1
    this.at = end < 0 || end >= this.#lineEnd ? this.#lineEnd : end + 1
    if (this.at !== end + 1) this.fail('a quote')
    if (!hasEscapes) return undefined
    try {
      return JSON.parse(text.slice(start, end + 1))
    } catch {
      throw new CellError(
        `the string ${shown(text.slice(start + 1, end))} has an escape or a control code that JSON forbids`,
      )
    }
  }

  /** Passes a number, `true`, `false` or `null`. */
  passWord(): void {
    const { text } = this
    const first = text.charCodeAt(this.at) === MINUS ? this.at + 1 : this.at
    let end = this.#pastDigits(first)
    const isPlain = end === first + 1 || (end > first && text.charCodeAt(first) !== ZERO)
    if (isPlain && text.charCodeAt(end) === POINT && this.#pastDigits(end + 1) > end + 1)
      end = this.#pastDigits(end + 1)
    const next = text.charCodeAt(end)
    if (isPlain && (next === COMMA || next === OBJECT + CLOSING || next === ARRAY + CLOSING)) this.at = end
    else if (!this.accept('null') && !this.accept('true') && !this.accept('false')) {
      WORD.lastIndex = this.at
      if (!WORD.test(text)) this.fail('a value')
      this.at = WORD.lastIndex
    }
  }

  /** Passes any value, and checks that it is JSON. */
  passValue(depth = 0): void {
    const first = this.peek()
    if (first === STRING) this.passString()
    else if (first !== OBJECT && first !== ARRAY) this.passWord()
    else {
      checkDepth(depth)
      for (let hasItem = this.open(); hasItem; hasItem = this.hasMore(first)) {
        if (first === OBJECT) this.key()
        this.passValue(depth + 1)
      }
    }
  }

  #pastDigits(start: number): number {
    let at = start
    for (let code = this.text.charCodeAt(at); code >= ZERO && code <= NINE; ) code = this.text.charCodeAt(++at)
    return at
  }
}

export function checkDepth(depth: number): void {
  if (depth >= MAX_DEPTH) throw new CellError(`its values are nested more than ${MAX_DEPTH} deep`)
}
