import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { FileTotals, SizeBucket } from '../../shared/maintenance/inspect/figures.ts'
import { bucketLabel } from './findings.ts'
import { html, type Markup } from './html.ts'

const [WIDTH, TOP, BASE, HEIGHT] = [520, 18, 160, 180]

export function histogramChart(buckets: SizeBucket[]): Markup {
  const most = Math.max(1, ...buckets.map(({ files }) => files))
  const step = WIDTH / buckets.length
  const bars = buckets.map((bucket, i) => {
    const height = Math.ceil((bucket.files / most) * (BASE - TOP))
    const [x, y] = [i * step, BASE - height]
    return html`<rect class="${bucket.fit}" x="${x + 3}" y="${y}" width="${step - 6}" height="${height}">
<title>${bucketLabel(bucket)}: ${plural(bucket.files, 'file')}, ${formatBytes(bucket.bytes)}</title></rect>
${bucket.files > 0 && html`<text class="count" x="${x + step / 2}" y="${y - 5}">${bucket.files}</text>`}
${i > 0 && html`<text x="${x}" y="${BASE + 14}">${formatBytes(bucket.fromBytes)}</text>`}`
  })
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Data files by size">
<line x1="0" x2="${WIDTH}" y1="${BASE}" y2="${BASE}"/>${bars}</svg>
<p class="note legend"><i class="small"></i>small<i class="good"></i>a good size<i class="large"></i>too large</p>`
}

/** Draws a table whose rows each end in a bar of their files. `totals` has an entry for each row. */
export function barTable(header: string[], rows: (Markup | string | number)[][], totals: FileTotals[]): Markup {
  const most = totals.reduce((max, { dataFiles, deleteFiles }) => Math.max(max, dataFiles + deleteFiles), 1)
  const part = (kind: string, files: number) =>
    files > 0 && html`<span class="${kind}" style="width:${((files / most) * 100).toFixed(2)}%"></span>`
  const lines = rows.map((row, i) => {
    const { dataFiles, smallFiles, deleteFiles } = totals[i]
    const bar = [part('small', smallFiles), part('good', dataFiles - smallFiles), part('deletes', deleteFiles)]
    const cells = row.map((cell) => html`<td>${typeof cell === 'number' ? cell.toLocaleString('en-US') : cell}</td>`)
    return html`<tr>${cells}<td class="chart"><div class="bar">${bar}</div></td></tr>\n`
  })
  return html`<div class="scroll"><table><tr>${header.map((name) => html`<th>${name}</th>`)}<th></th></tr>${lines}</table></div>
<p class="note legend"><i class="small"></i>small files<i class="good"></i>other data files<i class="deletes"></i>delete files</p>`
}
