// npm runs `prepare` for `npm pack`, `npm link` and an install from a git URL, which all need the package built.
// It also runs it after `npm ci`, which does not.
import { spawnSync } from 'node:child_process'

if (process.env.npm_command !== 'ci') {
  // Standard output belongs to npm, which prints the tarball's name there.
  const { status } = spawnSync('npm run --silent build', { shell: true, stdio: ['ignore', 2, 2] })
  process.exit(status ?? 1)
}
