// Simulates the latency of S3. It forwards bytes without parsing HTTP, so that it takes little CPU from the benchmark.
import { once } from 'node:events'
import { connect, createServer } from 'node:net'

const REQUEST_LINE = /^(?:GET|HEAD|PUT|POST|DELETE) (\S+) HTTP\/1\.1\r\n/

/** Starts a proxy that delays everything that a client sends to `upstream`. */
export async function startDelayProxy(upstream, delayMs) {
  const paths = []
  const server = createServer({ noDelay: true }, (client) => {
    const far = connect({ host: '127.0.0.1', port: Number(new URL(upstream).port), noDelay: true })
    client.on('data', (chunk) => {
      // A client waits for each reply, so a request begins a chunk.
      const [, path] = REQUEST_LINE.exec(chunk.toString('latin1', 0, 2048)) ?? []
      if (path) paths.push(path)
      setTimeout(() => far.write(chunk), delayMs)
    })
    far.pipe(client)
    client.on('error', () => {}).on('close', () => far.destroy())
    far.on('error', () => client.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { paths, endpoint: `http://127.0.0.1:${server.address().port}`, stop: () => server.close() }
}
