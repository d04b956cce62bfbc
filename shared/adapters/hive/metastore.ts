import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { FirnError, messageOf } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { type Address, parseMetastoreUris } from './address.ts'
import {
  encodeMessage,
  fieldsOf,
  intOf,
  type Message,
  messageReader,
  type Struct,
  text,
  textOf,
  texts,
  type Value,
} from './wire.ts'

export type Failure =
  /** The call was never sent. */
  | 'unsent'
  /** It was sent, and may take effect. */
  | 'unanswered'
  | 'unknown method'
  /** The server failed in a way that the method does not declare. */
  | 'crashed'
  /** The number of the exception in the method's `throws` list. */
  | number

class MetastoreError extends FirnError {
  override name = 'MetastoreError'
  readonly failure: Failure

  constructor(message: string, failure: Failure) {
    super(message)
    this.failure = failure
  }
}

const CONNECT_TIMEOUT_MS = 10_000
const IDLE_TIMEOUT_MS = 60_000
const UNKNOWN_METHOD = 1
const ATTEMPTS = 4
const BACKOFF = { minWaitMs: 100, maxWaitMs: 2000 }
const DENIED = /AccessControlException|Permission denied|not authorized|does not have .*privilege/i

export const failureOf = (error: unknown): Failure | undefined =>
  error instanceof MetastoreError ? error.failure : undefined
export const isDenial = (error: unknown): boolean => DENIED.test(messageOf(error))

const reasonOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? messageOf(error)

function ask(socket: Socket, name: string, fields: Struct): Promise<Message> {
  return new Promise((resolve, reject) => {
    const read = messageReader(resolve)
    socket.removeAllListeners('data').on('data', (chunk: Buffer) => {
      try {
        read(chunk)
      } catch {
        reject(new Error("its reply is not in Thrift's binary protocol"))
      }
    })
    socket.once('error', reject).once('close', () => reject(new Error('it closed the connection')))
    socket.write(encodeMessage({ name, kind: 'call', fields }))
  })
}

/** Calls a Hive metastore. Each call has its own connection, so none goes stale while a function is frozen. */
export class Metastore {
  readonly description: string
  readonly user: string
  readonly #addresses: Address[]
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  #preferred = 0

  constructor(uris: string, user: string, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#addresses = parseMetastoreUris(uris)
    this.description = `the Hive metastore at ${uris}`
    this.user = user
    this.#ports = ports
  }

  /** Makes one attempt at a call. Throws only `MetastoreError`. */
  async callOnce(method: string, args: Struct): Promise<Value | undefined> {
    const socket = await this.#connect()
    const { kind, fields } = await ask(socket, method, args)
      .catch((error) => {
        throw new MetastoreError(`${this.description} did not answer ${method} (${reasonOf(error)})`, 'unanswered')
      })
      .finally(() => socket.destroy())
    if (kind === 'exception') {
      throw this.#refusal(method, fields[1], intOf(fields[2]) === UNKNOWN_METHOD ? 'unknown method' : 'crashed')
    }
    const thrown = Object.keys(fields)
      .map(Number)
      .find((id) => id > 0)
    if (thrown !== undefined) throw this.#refusal(method, fieldsOf(fields[thrown])[1], thrown)
    return fields[0]
  }

  /** Calls with retries, so the method must be idempotent. */
  async call(method: string, args: Struct): Promise<Value | undefined> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.callOnce(method, args)
      } catch (error) {
        const failure = failureOf(error)
        if (attempt === ATTEMPTS || (failure !== 'unsent' && failure !== 'unanswered')) throw error
      }
      await this.#ports.clock.sleep(backoffMs(BACKOFF, attempt - 1, this.#ports.random))
    }
  }

  #refusal(method: string, message: Value | undefined, failure: Failure): MetastoreError {
    const words = textOf(message)
      .split(/\n\s+at /)[0]
      .replace(/\s+/g, ' ')
      .slice(0, 600)
    const advice = DENIED.test(words) ? `; grant that to the user ${this.user}, or name another as the Hive user` : ''
    return new MetastoreError(`${this.description} refused ${method} (${words})${advice}`, failure)
  }

  async #connect(): Promise<Socket> {
    let problem = ''
    for (let tried = 0; tried < this.#addresses.length; tried++) {
      const index = (this.#preferred + tried) % this.#addresses.length
      const socket = connect({ ...this.#addresses[index], timeout: CONNECT_TIMEOUT_MS, noDelay: true })
      socket.on('timeout', () => socket.destroy(new Error('timed out'))).on('error', () => {})
      let advice = 'check the host, the port and the network'
      try {
        await once(socket, 'connect')
        advice = 'check the port, and that it asks for no Kerberos, password or TLS, which firn does not speak'
        // A server that does not trust the client's user name answers with an exception, and carries on.
        await ask(socket, 'set_ugi', { 1: text(this.user), 2: texts([]) })
        this.#preferred = index
        return socket.setTimeout(IDLE_TIMEOUT_MS)
      } catch (error) {
        socket.destroy()
        problem = `(${reasonOf(error)}); ${advice}`
      }
    }
    throw new MetastoreError(`cannot reach ${this.description} ${problem}`, 'unsent')
  }
}
