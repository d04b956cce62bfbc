import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { openCatalog, openStore } from '../../shared/adapters/open.ts'
import { systemClock } from '../../shared/base/clock.ts'
import { systemRandom } from '../../shared/base/random.ts'

export const command = fileURLToPath(new URL('../../dist/cli/firn.mjs', import.meta.url))

/** Runs the built command. */
export function runFirn(args, { env, cwd } = {}) {
  return new Promise((resolve) => {
    execFile(process.execPath, [command, ...args], { cwd, env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr, json: () => JSON.parse(stdout) }),
    )
  })
}

/** Returns the ports that the command uses for tables in folders. */
export async function folderPorts(clock = systemClock) {
  const deps = { store: openStore(), clock, random: systemRandom }
  return { ...deps, catalog: await openCatalog({ type: 'hadoop' }, deps) }
}
