// Preloaded into a command, which it kills just before the first file operation that matches the pattern in KILL_AT.
// An operation reads `delete PATH` or `create PATH`.
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'

const pattern = new RegExp(process.env.KILL_AT)

for (const [owner, name, verb] of [
  [fs.promises, 'unlink', 'delete'],
  [fs.promises, 'rename', 'create'],
  [fs, 'linkSync', 'create'],
]) {
  const original = owner[name]
  owner[name] = (...paths) => {
    if (pattern.test(`${verb} ${paths.at(-1)}`)) process.kill(process.pid, 'SIGKILL')
    return original(...paths)
  }
}
syncBuiltinESMExports()
