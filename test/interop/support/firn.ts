// Runs the built command as a user would.
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { repoRoot } from './install.ts'
import { childEnv } from './processes.ts'

export const firnScript = join(repoRoot, 'dist/cli/firn.mjs')

/** Resolves with the exit code and the output, whatever the code. */
export function tryFirn(args, env = {}) {
  return new Promise((resolve) => {
    const options = { env: childEnv(env), maxBuffer: 1 << 28 }
    execFile(process.execPath, [firnScript, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    )
  })
}

/** Adds `--json` and resolves with the parsed result. Any exit code but 0 rejects, with the command's output. */
export async function firn(args, env = {}) {
  const { code, stdout, stderr } = await tryFirn([...args, '--json'], env)
  if (code !== 0) throw new Error(`firn ${args.join(' ')} exited with ${code}:\n${stderr}${stdout}`)
  return JSON.parse(stdout)
}
