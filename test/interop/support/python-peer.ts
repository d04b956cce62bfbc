// A long-lived Python process that runs snippets. The first use in a run starts it; later test files find its socket.
import { existsSync, rmSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { withLock } from './install.ts'
import { runFolder, startProcess } from './processes.ts'

function post(socketPath, body) {
  return new Promise((resolve, reject) => {
    request({ socketPath, method: 'POST', agent: false }, resolve).on('error', reject).end(JSON.stringify(body))
  }).then(json)
}

/**
 * Returns `python(code, args)` for the peer in python/<script>_peer.py. `prepare` installs it, and gives its interpreter
 * and environment. A snippet sees each key of `args` as a variable, and hands back JSON with `return`.
 */
export function pythonPeer(name, prepare, script = name) {
  let started: Promise<string> | undefined

  async function start() {
    const socket = join(runFolder(), `${name}.sock`)
    await withLock(`${socket}.lock`, async () => {
      if (existsSync(socket)) return
      const { python, env } = await prepare()
      const source = fileURLToPath(new URL(`python/${script}_peer.py`, import.meta.url))
      await startProcess(name, python, [source, socket], {
        env: { TZ: 'UTC', DO_NOT_TRACK: '1', ...env },
        isReady: () => existsSync(socket),
      })
    })
    return socket
  }

  return async (code, args = {}) => {
    started ??= start()
    const socket = await started
    const { result, error } = await post(socket, { code, args }).catch((failure) => {
      // A native engine can crash on a table. That fails this snippet, and the next one starts a new process.
      rmSync(socket, { force: true })
      started = undefined
      return { error: `the process ended (${failure.message})` }
    })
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
