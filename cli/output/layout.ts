import type { LeftAlone } from '../../shared/base/left-alone.ts'
import { plural } from '../../shared/base/quantities.ts'

const MAX_ROWS = 15
const MAX_EXAMPLES = 3

/** Aligns columns: the first to the left, the rest to the right. A long table is cut short. */
export function columns(header: string[], rows: (string | number)[][], maxRows = MAX_ROWS): string[] {
  const shown = [header, ...rows.slice(0, maxRows)].map((row) => row.map(String))
  const widths = header.map((_, i) => Math.max(...shown.map((row) => row[i].length)))
  const lines = shown.map(
    (row) => `  ${row.map((cell, i) => (i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]))).join('  ')}`,
  )
  return rows.length > maxRows ? [...lines, `  and ${rows.length - maxRows} more (--json has them all)`] : lines
}

/** Lists each reason once, with a few of its subjects. */
export function reasons(heading: string, items: LeftAlone[]): string[] {
  const byReason = new Map<string, string[]>()
  for (const { subject, reason } of items) if (!byReason.get(reason)?.push(subject)) byReason.set(reason, [subject])
  const lines = [...byReason]
    .slice(0, MAX_ROWS)
    .flatMap(([reason, subjects]) => [
      `${heading}: ${reason}`,
      ...subjects.slice(0, MAX_EXAMPLES).map((subject) => `  ${subject}`),
      ...(subjects.length > MAX_EXAMPLES ? [`  and ${subjects.length - MAX_EXAMPLES} more`] : []),
    ])
  const hidden = byReason.size - MAX_ROWS
  return hidden > 0 ? [...lines, `and ${plural(hidden, 'more reason')} (--json has them all)`] : lines
}
