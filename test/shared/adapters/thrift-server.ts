import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { onTestFinished } from 'vitest'
import { parseMetastoreUris } from '../../../shared/adapters/hive/address.ts'
import { encodeMessage, messageReader } from '../../../shared/adapters/hive/wire.ts'
import { faultPlan } from './fault-server.ts'

export function relay(uri, message) {
  return new Promise((resolve, reject) => {
    const socket = connect(parseMetastoreUris(uri)[0])
    const read = messageReader((reply) => {
      socket.destroy()
      resolve(reply)
    })
    socket.on('error', reject).on('data', read).write(encodeMessage(message))
  })
}

/** As `startFaultServer`, for Thrift. `answer` gives a call's reply. It stops when the test ends. */
export async function startThriftServer(answer) {
  const server = createServer({ noDelay: true }, (socket) => {
    let received = Buffer.alloc(0)
    const read = messageReader((message) => {
      // Java's client wants its call's number back, which follows the version and the name.
      const [header, numberAt] = [received, 8 + message.name.length]
      received = Buffer.alloc(0)
      const numbered = (bytes) => {
        header.copy(bytes, numberAt, numberAt, numberAt + 4)
        return bytes
      }
      const call = {
        ...message,
        reply: (reply) => void socket.write(numbered(encodeMessage({ name: message.name, kind: 'reply', ...reply }))),
        reset: () => void socket.destroy(),
        deliver: async () => answer(message),
        pass: () => call.deliver().then(call.reply, call.reset),
      }
      faults.calls.push(call)
      faults.handle(call)
    })
    socket
      .on('error', () => {})
      .on('data', (chunk) => {
        received = Buffer.concat([received, chunk])
        read(chunk)
      })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const faults = Object.assign(faultPlan(), { uri: `thrift://127.0.0.1:${server.address().port}` })
  return faults
}

export const startThriftProxy = (upstream) => startThriftServer((message) => relay(upstream, message))
