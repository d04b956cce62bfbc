import { createServer, request as httpRequest, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import { listenOnLoopback } from '../../../infra/local/servers.ts'

export interface Call {
  method: string
  url: string
  headers: IncomingHttpHeaders
  body: Buffer
  /** The DynamoDB operation, such as `UpdateItem`. */
  operation: string | undefined
  response: ServerResponse
  reply(status: number, body?: string | Buffer, headers?: IncomingHttpHeaders): void
  /** Drops the connection with no reply. */
  reset(): void
  /** Delivers the request upstream, without answering the client. */
  deliver(): Promise<{ status: number; body: Buffer; headers: IncomingHttpHeaders }>
  /** Delivers the request and relays the reply. */
  pass(): Promise<void>
}

/** The calls that a server has had, and what it does with the next. */
export function faultPlan() {
  const faults = {
    calls: [] as Call[],
    handle: (call: Call): unknown => call.pass(),
    /** Gives the next `times` matching requests to `fault`, and relays all others. */
    strike(matches: (call: Call) => boolean, fault: (call: Call) => unknown, times = 1) {
      let left = times
      faults.handle = (call) => (matches(call) && left-- > 0 ? fault(call) : call.pass())
    },
    heal() {
      faults.calls = []
      faults.handle = (call) => call.pass()
    },
  }
  return faults
}

/** A loopback server whose `handle` decides each request's fate. At first, and after `heal`, it relays to `upstream`. */
export async function startFaultServer(upstream?: string) {
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray())
    const { method = '', url = '', headers } = request
    const call: Call = {
      method,
      url,
      headers,
      body,
      response,
      operation: String(headers['x-amz-target']).split('.')[1],
      reply: (status, content, replyHeaders) => void response.writeHead(status, replyHeaders).end(content),
      reset: () => void request.socket.destroy(),
      deliver: () =>
        new Promise((resolve, reject) => {
          httpRequest(upstream, { method, path: url, headers }, async (reply) => {
            resolve({ status: reply.statusCode, body: Buffer.concat(await reply.toArray()), headers: reply.headers })
          })
            .on('error', reject)
            .end(body)
        }),
      pass: () => call.deliver().then((reply) => call.reply(reply.status, reply.body, reply.headers), call.reset),
    }
    faults.calls.push(call)
    await faults.handle(call)
  })
  const faults = Object.assign(faultPlan(), await listenOnLoopback(server))
  return faults
}

export type FaultServer = Awaited<ReturnType<typeof startFaultServer>>

export const dynamoDbFailure =
  (status: number, type: string, message = type) =>
  (call: Call) =>
    call.reply(status, JSON.stringify({ __type: `com.amazonaws.dynamodb.v20120810#${type}`, message }), {
      'content-type': 'application/x-amz-json-1.0',
    })

export const s3Failure = (status: number, code: string) => (call: Call) =>
  call.reply(status, `<Error><Code>${code}</Code><Message>${code}</Message></Error>`)

/** A loopback endpoint at which nothing listens any more. */
export async function closedEndpoint(): Promise<string> {
  const server = await startFaultServer()
  await server.stop()
  return server.endpoint
}
