// The matrix as Markdown, the reasons behind its cells, and its comparison with the page that shows it.
import { verdictOf } from './answers.ts'

export const PAGE = new URL('../../docs/reference/engines.md', import.meta.url)

/** The page's matrix: the table whose first heading is "Writer". */
export const GRID = /^\| Writer \|.*\n(?:\|.*\n)+/m

const line = (cells) => `| ${cells.join(' | ')} |\n`

/** `label` gives an engine's name and version. */
export function gridOf(trials, readers, label) {
  const headings = ['Writer', 'Table', ...readers.map(label)]
  const rows = trials.map(({ writer, table, cells, failures }) => [
    label(writer),
    table.leftAlone ? `${table.name}, files left alone` : table.name,
    ...cells.map(verdictOf).map((verdict) => (failures.length > 0 && verdict !== 'BROKEN' ? 'FAILED' : verdict)),
  ])
  return [headings, headings.map(() => '---'), ...rows].map(line).join('')
}

/** Maps "WRITER's TABLE, read by READER" to its verdict, for each cell of a grid. */
export function cellsOf(grid) {
  const [headings, , ...rows] = grid
    .trim()
    .split('\n')
    .map((row) => row.slice(2, -2).split(' | '))
  const cells = rows.flatMap(([writer, table, ...verdicts]) =>
    verdicts.map((verdict, i) => [`${writer}'s ${table}, read by ${headings[i + 2]}`, verdict]),
  )
  return new Map(cells)
}

/** Names each cell of `grid` that the page's grid lacks or has otherwise. A whole run must also have all of the page's. */
export function disagreements(grid, documented, { isWhole }) {
  const [found, shown] = [cellsOf(grid), cellsOf(documented)]
  return [...new Set([...found.keys(), ...(isWhole ? shown.keys() : [])])]
    .filter((cell) => found.get(cell) !== shown.get(cell))
    .map((cell) => `${cell}: ${found.get(cell) ?? 'not run'}, but the page has ${shown.get(cell) ?? 'no such cell'}`)
}

/** The first line of a message, without the engine's name, paths or the names of exception classes. */
function briefly(why) {
  // Spark's first line only says that a job failed.
  return (why.match(/most recent failure:.*?driver\): (.*)/)?.[1] ?? why)
    .split('\n')[0]
    .replace(/[^\s'"]*\/(data|metadata)\/[^\s'"):]*/g, 'FILE')
    .replace(
      /DataFusion error: .*source: \w+ => |(^|(?<=: ))(spark|flink|trino|pyiceberg|iceberg-rust|\w+-[\d.]+): |\b[\w.:]*(Exception|Error): |Code: \d+\. /g,
      '',
    )
    .slice(0, 200)
}

function reasonsIn(queries, asked) {
  const byReason = new Map()
  for (const [query, why] of queries) byReason.set(briefly(why), [...(byReason.get(briefly(why)) ?? []), query])
  return [...byReason].map(([why, names]) => `${names.length === asked ? 'every query' : names.join('; ')}: ${why}`)
}

const OUTLIVED = 'is not asked after it, since it cannot read a file whose snapshot any engine has expired'

/** Says why each cell of a trial is not `same`. */
export function reasonsOf({ cells, failures }, label) {
  return [
    ...failures.map((why) => `FAILED ${why.slice(0, 600)}`),
    ...cells.flatMap((cell) => [
      ...reasonsIn(cell.broken, cell.asked).map((reason) => `BROKEN for ${label(cell.reader)}, ${reason}`),
      ...reasonsIn(cell.misread, cell.asked).map((reason) => `misread by ${label(cell.reader)}, ${reason}`),
      ...(verdictOf(cell) === 'expiry' ? [`expiry: ${label(cell.reader)} ${OUTLIVED}`] : []),
      ...reasonsIn(cell.unread, cell.asked).map((reason) => `unread by ${label(cell.reader)}, ${reason}`),
    ]),
  ]
}
