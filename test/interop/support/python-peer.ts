// A long-lived Python process that runs snippets. The first use in a run starts it; later test files find its socket.
import { existsSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { withLock } from './install.ts'
import { runFolder, startProcess } from './processes.ts'

/**
 * Returns `python(code, args)` for the peer in python/<name>_peer.py. `prepare` installs it, and gives its interpreter
 * and environment. A snippet sees each key of `args` as a variable, and hands back JSON with `return`.
 */
export function pythonPeer(name, prepare) {
  let started: Promise<string> | undefined

  async function start() {
    const socket = join(runFolder(), `${name}.sock`)
    await withLock(`${socket}.lock`, async () => {
      if (existsSync(socket)) return
      const { python, env } = await prepare()
      const script = fileURLToPath(new URL(`python/${name}_peer.py`, import.meta.url))
      await startProcess(name, python, [script, socket], {
        env: { TZ: 'UTC', ...env },
        isReady: () => existsSync(socket),
      })
    })
    return socket
  }

  return async (code, args = {}) => {
    started ??= start()
    const socketPath = await started
    const response = await new Promise((resolve, reject) => {
      request({ socketPath, method: 'POST', agent: false }, resolve)
        .on('error', reject)
        .end(JSON.stringify({ code, args }))
    })
    const { result, error } = await json(response)
    if (error) throw new Error(`${name}: ${error}`)
    return result
  }
}

/** Sorts canonical rows in an order that depends only on their values. */
export function sortRows(rows) {
  return rows
    .map((row) => [JSON.stringify(row), row])
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, row]) => row)
}
