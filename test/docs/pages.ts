import { readdirSync, readFileSync } from 'node:fs'

export const DOCS = readdirSync(new URL('../../docs', import.meta.url), { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`)
export const PAGES = ['README.md', ...DOCS]

/** `page` is a path from the repository's root. */
export function readPage(page) {
  return readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8')
}

export function codeBlocks(page, language) {
  return [...readPage(page).matchAll(/^```(\w*)\n(.*?)^```/gms)].flatMap(([, each, code]) =>
    each === language ? code : [],
  )
}

/** The words of each line of a shell block. It knows quotes and comments, which is all that the pages use. */
export function shellLines(page) {
  const wordsOf = (line) => [...line.replace(/\s#\s.*/, '').matchAll(/"([^"]*)"|'([^']*)'|\S+/g)]
  return codeBlocks(page, 'sh')
    .flatMap((block) => block.replaceAll('\\\n', ' ').trim().split('\n'))
    .map((line) => wordsOf(line).map(([word, double, single]) => double ?? single ?? word))
}

export function leafCommands(parent, path = []) {
  return parent.commands.flatMap((command) => {
    const words = [...path, command.name()]
    return command.commands.length > 0 ? leafCommands(command, words) : { name: words.join(' '), command }
  })
}
