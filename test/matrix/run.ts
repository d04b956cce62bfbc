// `npm run test:matrix`: has every reader answer before and after every job, on every writer's tables.
import { readFile, writeFile } from 'node:fs/promises'
import { Command, Option } from 'commander'
import pMap from 'p-map'
import { ENGINES } from './engines/index.ts'
import { disagreements, GRID, gridOf, PAGE, reasonsOf } from './report.ts'
import { TABLES, tableFor } from './tables.ts'
import { runTrial } from './trial.ts'

const WRITERS = ENGINES.filter(({ writer }) => writer)
const namesOf = (engines) => engines.map(({ name }) => name)
const some = (flag, names) => new Option(`--${flag} <names...>`, `only these ${flag}`).choices(names)

const options = new Command('npm run test:matrix --')
  .addOption(some('writers', namesOf(WRITERS)))
  .addOption(some('readers', namesOf(ENGINES)))
  .addOption(some('tables', Object.keys(TABLES)))
  .addOption(new Option('--update', 'write the matrix into the docs').conflicts(['writers', 'readers', 'tables']))
  .parse()
  .opts()

const chosen = (engines, names) => engines.filter(({ name }) => names?.includes(name) ?? true)
const [writers, readers] = [chosen(WRITERS, options.writers), chosen(ENGINES, options.readers)]
const planned = writers.flatMap((engine) =>
  (options.tables ?? Object.keys(TABLES))
    .map((name) => ({ engine, table: tableFor(engine, name) }))
    .filter(({ table }) => table),
)
if (planned.length === 0) throw new Error('These writers make none of these tables')

// This starts every engine, so one that cannot start fails the run and is not taken for a reader that cannot read.
const labels = new Map(
  await pMap(new Set([...writers, ...readers]), async (engine) => [
    engine,
    `${engine.title} ${await engine.version()}`,
  ]),
)
const label = (engine) => labels.get(engine)

async function runAndExplain({ engine, table }) {
  const trial = await runTrial(engine, table, readers)
  console.log([`${label(engine)}, ${table.name}`, ...reasonsOf(trial, label)].join('\n  '))
  return trial
}

const grid = gridOf(await pMap(planned, runAndExplain, { concurrency: 3 }), readers, label)
console.log(`\n${grid}`)

const page = await readFile(PAGE, 'utf8')
const isWhole = !(options.writers || options.readers || options.tables)
const stale = options.update ? [] : disagreements(grid, page.match(GRID)[0], { isWhole })
if (options.update) await writeFile(PAGE, page.replace(GRID, grid))
if (/BROKEN|FAILED/.test(grid)) {
  console.error('firn broke or failed the cells in capitals. The reasons are above; FIRN_KEEP=1 keeps the tables.')
  process.exitCode = 1
} else if (stale.length > 0) {
  console.error(`${stale.join('\n')}\nIf that is right, update the page with: npm run test:matrix -- --update`)
  process.exitCode = 1
}
