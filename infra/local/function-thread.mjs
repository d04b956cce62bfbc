// Hosts one bundled handler, as a Lambda sandbox would. Plain JavaScript, so that the thread needs no loader.
import { parentPort, workerData } from 'node:worker_threads'

const { handler } = await import(workerData.bundleUrl)

parentPort.on('message', async ({ payload, reply }) => {
  const deadlineMs = Date.now() + workerData.timeoutSeconds * 1000
  try {
    const result = await handler(JSON.parse(payload), { getRemainingTimeInMillis: () => deadlineMs - Date.now() })
    reply.postMessage({ result: JSON.stringify(result ?? null) })
  } catch (error) {
    reply.postMessage({ error: { errorType: error.name, errorMessage: error.message, trace: error.stack } })
  }
})
