// Loaded into the command. Says for how long its event loop had nothing to do.
const { writeFileSync } = require('node:fs')

process.on('exit', () =>
  writeFileSync(process.env.WAITING_SECONDS, String(performance.eventLoopUtilization().idle / 1000)),
)
