import { installPyIceberg, run } from '../interop/support/install.ts'
import { childEnv } from '../interop/support/processes.ts'

export const MAX_PEAK_MB = 600
export const megabytes = (bytes) => Math.round(bytes / 1e6)

// Node cannot get a child's resource usage from the kernel. Python can, including its threads and children.
const MEASURE = `
import json, resource, subprocess, sys, time
start = time.perf_counter()
child = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
wall = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
cpu = usage.ru_utime + usage.ru_stime
used = {"cpuSeconds": cpu, "systemSeconds": usage.ru_stime, "wallSeconds": wall, "peakBytes": peak}
print(json.dumps({**used, "output": child.stdout or None}))
sys.exit(child.returncode)`

/** Runs a process, and returns its resource usage from start to exit, and its `output`. */
export async function measure(command, args, env = {}) {
  const { stdout } = await run(await installPyIceberg(), ['-c', MEASURE, command, ...args], { env: childEnv(env) })
  return JSON.parse(stdout)
}

/** Returns the median of each numeric figure, over an odd number of runs. */
export function medians(runs) {
  const median = (key) => {
    const values = runs.map((figures) => figures[key]).sort((a, b) => a - b)
    return Number(values[values.length >> 1].toFixed(3))
  }
  const keys = Object.keys(runs[0]).filter((key) => typeof runs[0][key] === 'number')
  return Object.fromEntries(keys.map((key) => [key, median(key)]))
}
