// Runs the commands in the manual's `console` blocks, and holds the pages to what they print.
// After a change of wording, `npm run build && npx vitest run test/docs -u` writes the blocks again.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { createProgram } from '../../cli/program.ts'
import { command } from '../support/run-firn.ts'
import { createExample } from './examples.ts'
import { codeBlocks, leafCommands, PAGES, readPage } from './pages.ts'

const TASKS = PAGES.filter((page) => page.startsWith('docs/tasks/'))
const PROGRESS_LINE = /^.* \(\d+ s\)\n/gm
const commandsIn = (block) => [...block.matchAll(/^\$ firn (.*)/gm)].map(([, args]) => args)

/** Hides what differs between two runs: ids, times, compressed sizes, and the padding that follows from their widths. */
function masked(output) {
  return output
    .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\b[\da-f]{32}\b|\b\d{12,}\b/g, 'ID')
    .replace(/\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*/g, 'TIME')
    .replace(/\b[\d.]+ (s|min)\b/g, 'DURATION')
    .replace(/\b[\d.]+ K?B\b/g, 'SIZE')
    .replace(/ +/g, ' ')
}

/** Returns both streams as a terminal would show them. `firn watch` gets a Ctrl-C once it is idle. */
async function outputOf(args, cwd, env) {
  const shell = ['-c', `exec "$0" "$1" ${args} 2>&1`, process.execPath, command]
  const child = spawn('sh', shell, { cwd, env: { ...process.env, ...env } })
  let output = ''
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text
    if (text.includes('Ctrl-C stops')) child.kill('SIGINT')
  })
  const [code] = await once(child, 'close')
  expect(code, `firn ${args}\n${output}`).toBe(0)
  return output.replace(PROGRESS_LINE, '')
}

test.each(PAGES.filter((page) => codeBlocks(page, 'console').some((block) => commandsIn(block).length > 0)))(
  '%s shows what its commands print',
  async (page) => {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), 'firn-')))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const { env, paths } = (await createExample(page, folder)) ?? {}

    let text = readPage(page)
    for (const shown of codeBlocks(page, 'console')) {
      let real = ''
      for (const args of commandsIn(shown)) real += `$ firn ${args}\n${await outputOf(args, folder, env)}`
      for (const [path, name] of Object.entries({ ...paths, [folder]: '/data' })) real = real.replaceAll(path, name)
      if (masked(real) !== masked(shown)) text = text.replace(`console\n${shown}`, () => `console\n${real}`)
    }
    await expect(text).toMatchFileSnapshot(`../../${page}`)
  },
)

test('every task page opens with a command and its output, after one sentence at most', () => {
  const opensWithCommand = (page) => {
    const opening = /^# .*\n\n((?:.+\n)*?)\n?```console\n\$ firn /.exec(readPage(page))
    return opening !== null && !/\.\s+\S/.test(opening[1])
  }
  expect(TASKS.filter((page) => !opensWithCommand(page))).toEqual([])
})

test('every command is shown at work on a task page', () => {
  const shown = TASKS.flatMap((page) => codeBlocks(page, 'console')).flatMap(commandsIn)
  const names = leafCommands(createProgram()).map(({ name }) => name)
  expect(names.filter((name) => !shown.some((args) => `${args} `.startsWith(`${name} `)))).toEqual([])
})
