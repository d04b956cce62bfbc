// The page of `firn inspect --html`, as headless Chromium shows it.
import { execFile } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, expect, test } from 'vitest'
import { folderPorts, runFirn } from '../support/run-firn.ts'
import { TestTable } from '../support/test-table.ts'

const root = mkdtempSync(join(tmpdir(), 'firn-'))
afterAll(() => rmSync(root, { recursive: true, maxRetries: 5 }))

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) =>
    ['chromium', 'chromium-browser'].map((name) => join(folder, name)),
  )
  const found = process.env.CHROMIUM ?? onPath.find(existsSync)
  if (found) return found
  throw new Error(
    'This test needs Chromium, and no `chromium` is on PATH. Install it (on Debian: apt-get install chromium), or set CHROMIUM to a Chrome executable.',
  )
}

/** The page forbids scripts, so `probe` runs in a page that frames it. */
async function inBrowser(page, width, probe) {
  const frame = join(root, 'frame.html')
  writeFileSync(
    frame,
    `<iframe width="${width}" src="${pathToFileURL(page)}"></iframe><script>onload = () => {
      document.body.textContent = encodeURIComponent(JSON.stringify((${probe})(frames[0].document)))
    }</script>`,
  )
  const { stdout } = await promisify(execFile)(
    findChromium(),
    [
      ...['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking'],
      ...['--disable-component-update', '--disable-sync', '--allow-file-access-from-files'],
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
      `--user-data-dir=${mkdtempSync(join(root, 'profile-'))}`,
      '--dump-dom',
      pathToFileURL(frame).href,
    ],
    { timeout: 120_000 },
  )
  return JSON.parse(decodeURIComponent(/<body>(.*)<\/body>/s.exec(stdout)[1]))
}

test('the page draws its charts, fits a phone, needs no other file and keeps every name as text', async () => {
  const ports = await folderPorts()
  const hostile = `</td></svg><img src=x onerror="document.title='x'"><script>1</script>&amp;`
  const create = (name, options) => TestTable.create({ ports, location: join(root, 'wh', name), ...options })
  const busy = await create('<marquee>"a', { partitionBy: 'region', properties: { [`firn.${hostile}`]: '1' } })
  await busy.appendMany(6, { region: hostile })
  await busy.appendMany(3)
  const calm = await create('calm')
  const page = join(root, 'report.html')
  expect(await runFirn(['inspect', join(root, 'wh'), '--html', page])).toMatchObject({ code: 0 })

  const seen = await inBrowser(page, 400, (document) => {
    const all = (selector) => [...document.querySelectorAll(selector)]
    return {
      headings: all('h2').map((each) => each.textContent),
      verdicts: all('.verdict').map((each) => each.textContent),
      partitions: all('#table-0 td:first-child').map((each) => each.textContent),
      warning: all('#table-0 li').at(-1).textContent,
      foreign: all('script, img, marquee, link, [src], [onerror], [href]:not([href^="#"])').length,
      counts: all('#table-0 svg .count').map((each) => each.textContent),
      column: all('#table-0 rect')[0].getBoundingClientRect().height,
      bars: all('#table-0 .bar .small').map((each) => each.getBoundingClientRect().width),
      overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    }
  })
  expect(seen).toMatchObject({
    headings: [busy.name, calm.name],
    verdicts: ['needs work', 'healthy'],
    partitions: [`region=${hostile}`, 'region=eu'],
    warning: expect.stringContaining(hostile),
    foreign: 0,
    counts: ['9'],
    overflow: 0,
  })
  expect(seen.column).toBeGreaterThan(50)
  expect(seen.bars[0] / seen.bars[1]).toBeCloseTo(2, 1)
  expect(readFileSync(page, 'utf8')).not.toMatch(/url\(|@import/)
})
