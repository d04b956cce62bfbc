// Hosts one bundled handler as a warm Lambda sandbox does, and answers each call with the process's peak memory so far.
import { readFileSync } from 'node:fs'

const { handler } = await import(process.argv[2])

process.on('message', async ({ payload }) => {
  const deadlineMs = Date.now() + 900_000
  const reply = await handler(payload, { getRemainingTimeInMillis: () => deadlineMs - Date.now() }).then(
    (result) => ({ result }),
    (error) => ({ error: error.stack }),
  )
  // `resourceUsage` would count the memory of the parent that this process was forked from.
  const peakBytes = /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] * 1024
  const { user, system } = process.cpuUsage()
  process.send({ ...reply, peakBytes, cpuSeconds: (user + system) / 1e6 })
})
process.on('disconnect', () => process.exit())
process.send({})
