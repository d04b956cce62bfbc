import { installPyIceberg, run } from '../interop/support/install.ts'
import { childEnv } from '../interop/support/processes.ts'

// Node cannot ask the kernel what a child used. Python can, for all of its threads and children.
const MEASURE = `
import json, resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
wall = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
cpu = usage.ru_utime + usage.ru_stime
print(json.dumps({"cpuSeconds": cpu, "systemSeconds": usage.ru_stime, "wallSeconds": wall, "peakBytes": peak}))
sys.exit(code)`

/** What a whole process used, from its start to its exit. */
export async function measure(command, args, env = {}) {
  const { stdout } = await run(await installPyIceberg(), ['-c', MEASURE, command, ...args], { env: childEnv(env) })
  return JSON.parse(stdout)
}

/** The median of each figure, over the odd number of runs that have it. */
export function medians(runs) {
  const median = (key) => {
    const values = runs.flatMap((figures) => figures[key] ?? []).sort((a, b) => a - b)
    return values[values.length >> 1]
  }
  return Object.fromEntries(Object.keys(runs[0]).map((key) => [key, median(key)]))
}
