// Runs many seeds, or replays one call by call. See docs/internals/safety.md.
import { parseArgs } from 'node:util'
import { simulate } from './simulate.ts'

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '20000' },
    from: { type: 'string', default: '1' },
    seed: { type: 'string' },
    'first-failure': { type: 'boolean' },
  },
})
const [from, seeds] = values.seed ? [Number(values.seed), 1] : [Number(values.from), Number(values.seeds)]
if (!Number.isInteger(from) || !(seeds >= 1)) throw new Error('--seed, --seeds and --from take whole numbers')

const totals = {}
let [run, failures] = [0, 0]
while (run < seeds && !(failures > 0 && values['first-failure'])) {
  const { seed, failure, counts } = await simulate(from + run++, values.seed && console.log)
  for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count
  if (failure) {
    failures++
    console.log(`seed ${seed}: ${values.seed ? failure.stack : failure}`)
  }
  if (run % 500 === 0) console.error(`${run} of ${seeds} seeds`)
}
const { user, system } = process.cpuUsage()
console.log(Object.fromEntries(Object.entries(totals).sort()))
console.log(`${failures} of ${run} seeds failed, in ${Math.round((user + system) / 1e6)} CPU seconds`)
process.exitCode = failures > 0 ? 1 : 0
