import { printable } from '../../shared/base/printable.ts'

/** Markup that `html` made. Anything else that is put in a page is text. */
export class Markup {
  readonly source: string

  constructor(source: string) {
    this.source = source
  }
}

type Content = Markup | string | number | false | Content[]

function render(content: Content): string {
  if (content instanceof Markup) return content.source
  if (Array.isArray(content)) return content.map(render).join('')
  if (content === false) return ''
  return printable(String(content)).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`)
}

/** Escapes every value, so that no name from a table can become markup. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.reduce((source, part, i) => source + render(values[i - 1]) + part))
}
