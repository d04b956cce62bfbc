// Loaded into the command. Reports how long its event loop was idle.
const { writeFileSync } = require('node:fs')

process.on('exit', () =>
  writeFileSync(process.env.WAITING_SECONDS, String(performance.eventLoopUtilization().idle / 1000)),
)
