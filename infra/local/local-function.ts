import { once } from 'node:events'
import { basename, join } from 'node:path'
import { createInterface } from 'node:readline'
import { pathToFileURL } from 'node:url'
import { MessageChannel, Worker } from 'node:worker_threads'

export interface FunctionSetup {
  bundleFolder: string
  timeoutSeconds: number
  environment: Record<string, string>
  onLog(line: string): void
}

/** A bundled handler in a thread of its own, which sees only the environment that it is given. */
export class LocalFunction {
  readonly name: string
  readonly #setup: FunctionSetup
  #sandbox: { worker: Worker; crashed: Promise<never> } | undefined

  constructor(setup: FunctionSetup) {
    this.name = basename(setup.bundleFolder)
    this.#setup = setup
  }

  /** Calls the handler. A failure looks as it does to Step Functions: the error's name, and JSON as its cause. */
  async invoke(payload: unknown): Promise<unknown> {
    this.#sandbox ??= this.#start()
    const { worker, crashed } = this.#sandbox
    const { port1, port2: reply } = new MessageChannel()
    worker.postMessage({ payload: JSON.stringify(payload), reply }, [reply])
    const [{ result, error }] = await Promise.race([once(port1, 'message'), crashed]).finally(() => port1.close())
    if (error) throw Object.assign(new Error(JSON.stringify(error)), { name: error.errorType })
    return JSON.parse(result)
  }

  async stop(): Promise<void> {
    await this.#sandbox?.worker.terminate()
  }

  #start() {
    const { bundleFolder, timeoutSeconds, environment, onLog } = this.#setup
    const worker = new Worker(new URL('function-thread.mjs', import.meta.url), {
      workerData: { bundleUrl: pathToFileURL(join(bundleFolder, 'index.mjs')).href, timeoutSeconds },
      env: environment,
      execArgv: [],
      stdout: true,
      stderr: true,
    })
    for (const input of [worker.stdout, worker.stderr]) createInterface({ input }).on('line', onLog)
    const crashed = new Promise<never>((_, reject) => {
      worker.once('error', (error) => {
        this.#sandbox = undefined
        reject(error)
      })
    })
    return { worker, crashed }
  }
}
