// Installs the locked dependencies unless they are in place, so that every npm script works in a fresh clone.
import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = new URL('..', import.meta.url)
const readJson = (path) => JSON.parse(readFileSync(new URL(path, root), 'utf8'))

function isInstalled([path, locked]) {
  if (path === '' || locked.optional) return true
  const manifest = `${path}/package.json`
  return existsSync(new URL(manifest, root)) && readJson(manifest).version === locked.version
}

if (!Object.entries(readJson('package-lock.json').packages).every(isInstalled)) {
  console.error('Installing dependencies...')
  const { status } = spawnSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error', {
    cwd: fileURLToPath(root),
    shell: true,
    // Standard output belongs to the command that asked for the set-up.
    stdio: ['ignore', process.stderr, process.stderr],
  })
  if (status !== 0) process.exit(status ?? 1)
}
