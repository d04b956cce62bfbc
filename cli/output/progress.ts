import { printable } from './print.ts'

const QUIET_MS = 1000
const TERMINAL_EVERY_MS = 200
const LOG_EVERY_MS = 5000

/** A function is called only when the line is drawn. */
type Text = string | (() => string)

/** Shows progress on standard error: one line redrawn on a terminal, a line now and then in a log. Short work shows none. */
export class Progress {
  readonly #startedMs = Date.now()
  #timer: NodeJS.Timeout
  #text: Text
  #drawn = false

  constructor(text: string) {
    this.#text = text
    this.#timer = setTimeout(() => this.#draw(), QUIET_MS).unref()
  }

  update(text: Text): void {
    this.#text = text
  }

  #draw(): void {
    const { stderr } = process
    const text = typeof this.#text === 'string' ? this.#text : this.#text()
    const line = printable(`${text} (${Math.round((Date.now() - this.#startedMs) / 1000)} s)`)
    stderr.write(stderr.isTTY ? `\r\x1b[K${line.slice(-(stderr.columns - 1))}` : `${line}\n`)
    this.#drawn = true
    this.#timer = setTimeout(() => this.#draw(), stderr.isTTY ? TERMINAL_EVERY_MS : LOG_EVERY_MS).unref()
  }

  stop(): void {
    clearTimeout(this.#timer)
    if (this.#drawn && process.stderr.isTTY) process.stderr.write('\r\x1b[K')
  }
}
