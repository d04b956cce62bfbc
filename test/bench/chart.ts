// Bars of CPU time, each case on a scale of its own. The colours have at least 3:1 contrast on white and on near-black.
import { cases, RIVALS } from './cases.ts'

const TEXT = '#767e88'
const BARS = [
  { label: 'firn', colour: '#1f7ae0', names: ['firn'] },
  { label: 'the better bare merge', colour: '#868e98', names: RIVALS.bare.map(({ name }) => name) },
  { label: 'the fastest native compactor', colour: '#2f9e6b', names: RIVALS.native.map(({ name }) => name) },
  { label: 'Spark', colour: '#d9730d', names: RIVALS.spark.map(({ name }) => name) },
]
const [WIDTH, LEFT, LONGEST, BAR, GAP, TOP] = [740, 130, 480, 14, 12, 58]

const text = (x, y, words, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${words}</text>`
const rect = (x, y, width, colour) => `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 3}" fill="${colour}"/>`

function barsOf(figures) {
  return BARS.flatMap(({ colour, names }) => {
    const ran = names.filter((name) => figures[name]).map((name) => ({ name, colour, cpu: figures[name].cpuSeconds }))
    return ran.sort((a, b) => a.cpu - b.cpu).slice(0, 1)
  })
}

export function chart(results) {
  const title = 'CPU seconds: shorter is cheaper. Each case has its own scale.'
  const shapes = [text(0, 16, title, 'font-size="14" font-weight="600"')]
  let x = LEFT
  for (const { label, colour } of BARS) {
    shapes.push(rect(x, 30, BAR - 3, colour), text(x + 16, 40, label))
    x += 44 + label.length * 6.5
  }
  let y = TOP
  for (const { name } of cases.filter((each) => results[each.name])) {
    const bars = barsOf(results[name].figures)
    const most = Math.max(...bars.map(({ cpu }) => cpu))
    shapes.push(text(LEFT - 10, y + (bars.length * BAR) / 2 + 3, name, 'text-anchor="end" font-weight="600"'))
    for (const bar of bars) {
      const width = Math.round((bar.cpu / most) * LONGEST)
      shapes.push(rect(LEFT, y, width, bar.colour), text(LEFT + width + 6, y + 10, `${bar.cpu.toFixed(1)} ${bar.name}`))
      y += BAR
    }
    y += GAP
  }
  const style = `font-family="system-ui, sans-serif" font-size="12" fill="${TEXT}"`
  const root = `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y}" viewBox="0 0 ${WIDTH} ${y}" ${style}>`
  return [root, `<title>${title}</title>`, ...shapes, '</svg>\n'].join('\n')
}
