import { setFlagsFromString } from 'node:v8'

const FLAGS = [
  // Each 20 MB or so of new buffers starts an incremental collection, where each 64 MB starts a plain one.
  '--no-incremental-marking',
  // Code that runs once for each page is not worth the optimizing compilers as early as they assume.
  '--invocation-count-for-maglev=800',
  '--invocation-count-for-turbofan=30000',
  // These make the first of them quicker, and its code no slower.
  '--no-maglev-inlining',
  '--no-maglev-loop-peeling',
]

/** Only for firn's own processes, and only on the Node where the flags were measured. */
function setFlags(flags: string[]): void {
  if (process.versions.node.startsWith('24.')) setFlagsFromString(flags.join(' '))
}

/** Sets V8 up for throughput. */
export function tuneRuntime(): void {
  setFlags(FLAGS)
}

/** Keeps V8's young generation at its first size. Lambda lets it grow to a seventh of a function's memory. */
export function conserveHeap(): void {
  setFlags(['--semi-space-growth-factor=1'])
}
