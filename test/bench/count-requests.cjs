// Loaded into the command. Its file store opens a file once for each read, which on S3 is a GET, and once for each write.
const fs = require('node:fs')

const counts = { reads: 0, writes: 0 }
const { openSync } = fs
const { open } = fs.promises

fs.openSync = (path, flags, mode) => {
  if (/\/(data|metadata)\//.test(path)) counts.reads++
  return openSync(path, flags, mode)
}
fs.promises.open = (path, flags, mode) => {
  if (flags === 'wx') counts.writes++
  return open(path, flags, mode)
}
require('node:module').syncBuiltinESMExports()

process.on('exit', () => fs.writeFileSync(process.env.REQUEST_COUNTS, JSON.stringify(counts)))
