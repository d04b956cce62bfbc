import { readFileSync } from 'node:fs'

/** `page` is a path from the repository's root. */
export function readPage(page) {
  return readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8')
}

export function codeBlocks(page, language) {
  return [...readPage(page).matchAll(/^```(\w*)\n(.*?)^```/gms)].flatMap(([, each, code]) =>
    each === language ? code : [],
  )
}
