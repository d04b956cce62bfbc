import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { installPyIceberg, run } from '../interop/support/install.ts'
import { childEnv, scratchFolder } from '../interop/support/processes.ts'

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

/** Writes the paths to a file, one on each line, and returns its path. A command line cannot hold so many. */
export async function listFile(paths) {
  const file = join(scratchFolder('list'), 'paths')
  await writeFile(file, paths.join('\n'))
  return file
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return Number(((sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2).toFixed(3))
}

/** Returns the median of each numeric figure. */
export function medians(runs) {
  const keys = Object.keys(runs[0]).filter((key) => typeof runs[0][key] === 'number')
  return Object.fromEntries(keys.map((key) => [key, median(runs.map((figures) => figures[key]))]))
}
