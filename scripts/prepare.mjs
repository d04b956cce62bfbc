// npm runs `prepare` for `npm pack`, `npm link` and an install from a git URL, which all need the package built.
// It also runs it after `npm ci`, which does not.
import { spawnSync } from 'node:child_process'

if (process.env.npm_command !== 'ci') {
  // `npm pack --dry-run` and `npm link` pass these on, and the set-up must still install here.
  const env = { ...process.env, npm_config_dry_run: 'false', npm_config_global: 'false' }
  // Standard output belongs to npm, which prints the tarball's name there.
  const { status } = spawnSync('npm run --silent build', { shell: true, env, stdio: ['ignore', 2, 2] })
  process.exit(status ?? 1)
}
